#pragma once

#include "actions/fit_mix.h"
#include "actions/running.h"
#include "report/ladder_report.h"

namespace tierscope {

struct LadderRequest {
    /// Its plan's pins and options hold for every rung. Without an importance matrix or a calibration, one is made.
    FitInputs fit;
    /// Each is a size as it was typed, or a preset's name for that preset's size. Empty for the usual ones.
    std::vector<std::string> sizes;
    RunChoice run;
    EvaluationOptions scoring;
    std::filesystem::path folder;
    /// Files that no ladder wrote there.
    bool replacesOthers = false;
};

std::vector<std::string> usualLadderSizes(const Model& model);

/// Fits, writes and scores a file for each size, and then a README. The same request goes on from the rungs that it
/// has finished. With no runtime they are still written, and a note says so.
Ladder makeLadder(LadderRequest request, const Task& task);

} // namespace tierscope
