#pragma once

#include "actions/pipeline.h"
#include "report/ladder_report.h"

namespace tierscope {

/// A pipeline with several goals.
struct LadderRequest {
    /// Its pins and options hold for every rung. Without an importance matrix or a calibration, one is made.
    Mix mix;
    /// Each is a size as it was typed, or a preset's name for that preset's size. Empty for the usual ones.
    std::vector<std::string> sizes;
    RunChoice run;
    Baseline baseline = Baseline::Automatic;
    std::filesystem::path folder;
    /// Files that no ladder wrote there, or that were edited since, and files that are better than their replacements.
    bool replacesOthers = false;
    bool measures = true;
};

/// Fits, writes and scores a file for each size, and then a README, which also has the rungs of earlier requests. A
/// file that would come out the same is kept. With no runtime they are still written, and `whyNotRun` says so.
Ladder makeLadder(const LadderRequest& request, const Task& task);

} // namespace tierscope
