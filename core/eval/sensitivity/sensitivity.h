#pragma once

#include "eval/scoring/baseline.h"
#include "planning/sensitivity_file.h"

namespace tierscope {

struct MeasureOptions {
    /// A run for each tensor. Otherwise a third as many at most.
    bool isThorough = false;
    Baseline baseline = Baseline::Automatic;
    PlanOptions encoding;

    /// Empty for nowhere.
    std::filesystem::path output;
    /// With the baseline's.
    size_t mostRuns = SIZE_MAX;
    /// Is shown what has been found so far, once every role is measured and then every few runs.
    std::function<bool(const Sensitivities&)> isEnough;
};

/// Measures how far each tensor's error moves the model's output, and writes the sensitivity file. It says what disk
/// and time that needs before the long part. Finished runs are kept in the store, and the same request takes them up
/// again.
Sensitivities measureSensitivities(const ModelPtr& model, Runner& runner, const Workload& workload,
                                   const MeasureOptions& options, const Task& task);

} // namespace tierscope
