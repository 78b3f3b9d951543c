#pragma once

#include "actions/calibrate.h"
#include "actions/fit_mix.h"

namespace tierscope {

struct BestMixRequest {
    /// Its figures are not used, so that the result is that of `--fit --calibrate`.
    FitInputs fit;
    uint64_t budget = 0;
    RunChoice run;
    EvaluationOptions scoring;
};

struct BestMixStep {
    std::string_view name;
    /// A rough guess, from the model's size.
    double seconds = 0;
};

struct BestMix {
    Fitted fitted;
    /// Of the fit, and then of the preset nearest to it in size.
    std::optional<Evaluation> evaluation;
    /// What kept the model from being calibrated or scored, or empty.
    std::string whyNotRun;
    /// Setting up would mend that.
    bool lacksRuntime = false;
    std::vector<std::string> notes;
};

/// A plan's own calibration is kept, unless the request names other data.
std::vector<BestMixStep> stepsOf(const BestMixRequest& request, size_t threads);

/// Calibrates, fits and scores. A model that cannot be run is still fitted. The task's progress is that of the whole,
/// and each step begins a stage.
BestMix makeBestMix(BestMixRequest request, const Task& task);

/// The same data as a calibration's, but the part that it did not read, and little enough for a quick answer.
RunChoice heldOutFrom(RunChoice run, const Model& model);

} // namespace tierscope
