#pragma once

#include "model/tensor_encoder.h"
#include "tasks/task.h"

namespace tierscope {

/// Up to kRunWeights weights of one row.
struct SampledRun {
    size_t row = 0;
    size_t column = 0;
    /// What its error is expected to grow with: its own peaks, and its row's.
    double size = 0;
    double priority = 0;
    float rowPeak = 0;
    std::vector<float> values;
};

/// What one pass over a tensor learns.
struct Survey {
    Statistics statistics;
    /// By falling priority, which is a run's size over a seeded random number from 0 to 1. So any number of them from
    /// the front is a sample drawn in proportion to size.
    std::vector<SampledRun> runs;
    double totalSize = 0;
    /// Weights in rows of nothing but zeros, which are never drawn.
    uint64_t weightsInZeroRows = 0;
    /// How many of the tensor's weights each one that was read stands for. The counts above are scaled by it.
    double scale = 1;
};

/// Reads the tensor once, on all the task's threads, and keeps `runCount` runs. There is a workspace per thread.
Survey surveyTensor(const Tensor& tensor, size_t runCount, const Task& task, std::span<Workspace> workspaces);
/// Of rows that stand for a tensor of this many weights.
Survey surveyPieces(std::span<const Piece> pieces, size_t runCount, uint64_t weights);

/// A number above 0 and up to 1 that depends on the seed alone (SplitMix64).
double lotOf(uint64_t seed);

} // namespace tierscope
