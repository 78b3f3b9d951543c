#pragma once

#include "eval/scoring/scores.h"
#include "runtimes/outputs.h"

namespace tierscope {

/// Takes the baseline's outputs and then the other's, which are finite and of the same kind and shapes. Throws, naming
/// `model`, if the baseline's hold nothing to compare.
SampleScores scoreSamples(const ArrayOutputs& theirs, const ArrayOutputs& ours, const Workload& workload,
                          const std::filesystem::path& model);

/// What is left of a model's outputs at the steps of reading what the baseline wrote.
struct StepScores {
    size_t steps = 0;
    /// These two are sums.
    double divergence = 0;
    double sameTops = 0;
};

/// Of one sample of written outputs, or of labels.
StepScores scoreSteps(const ArrayOutputs& theirs, const ArrayOutputs& ours, size_t sample);

} // namespace tierscope
