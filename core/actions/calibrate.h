#pragma once

#include "actions/running.h"

namespace tierscope {

struct CalibrationRequest {
    RunChoice run;
    /// Where to put a copy, in place of nothing but an earlier calibration or importance matrix. Empty for nowhere.
    std::filesystem::path output;
};

struct Calibrated {
    ImportancePtr calibration;
    bool wasCached = false;
    /// Why it is only an importance matrix.
    std::optional<Error> whyNoFeedback;
    /// What the run had to say, a sentence each. The calibration has notes of its own.
    std::vector<std::string> notes;
};

/// Runs the model once to learn what its layers read. Where llama.cpp is there and tierscope-capture is not, the result
/// is only an importance matrix.
Calibrated calibrate(const Model& model, const CalibrationRequest& request, const Task& task);

/// Copies it, in place of nothing but an earlier calibration or importance matrix.
void saveCalibration(const Model& model, const Importance& calibration, const std::filesystem::path& output);

} // namespace tierscope
