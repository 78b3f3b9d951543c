#pragma once

#include "eval/scoring/baseline.h"
#include "planning/sensitivity_file.h"

namespace tierscope {

/// Under this, some roles' damage outgrows their error: on SmolLM2-1.7B, the attention values' by three times.
inline constexpr double kFewBits = 3.5;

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
    /// Whether each role gets a second run at few bits, if there is such a tier and there are runs to spare.
    bool probesFewBits = true;
};

/// Measures how far each tensor's error moves the model's output, and writes the sensitivity file. It says what disk
/// and time that needs before the long part. Finished runs are kept in the store, and the same request takes them up
/// again.
Sensitivities measureSensitivities(const ModelPtr& model, Runner& runner, const Workload& workload,
                                   const MeasureOptions& options, const Task& task);

} // namespace tierscope
