#pragma once

#include "eval/scoring/scores.h"
#include "runtimes/outputs.h"

/// Each takes the baseline's outputs and then the other's, which are finite and of the same kind and shapes.
namespace tierscope {

CosineScores scoreEmbeddings(const ArrayOutputs& theirs, const ArrayOutputs& ours,
                             const std::vector<std::string>& names);
NoiseScores scoreTensors(const ArrayOutputs& theirs, const ArrayOutputs& ours);
ClassScores scoreClasses(const ArrayOutputs& theirs, const ArrayOutputs& ours);
WrittenScores scoreWritten(const ArrayOutputs& theirs, const ArrayOutputs& ours, bool isSpeech);

} // namespace tierscope
