#pragma once

#include "model/tensor.h"
#include "model/value_ranges.h"

namespace tierscope {

/// What a calibration found of one layer input.
struct CalibratedInput {
    /// The tensors that read it.
    std::vector<const Tensor*> tensors;
    /// For each expert: the sums of each column's squares, and the tokens that they are over.
    std::vector<float> sums;
    std::vector<float> counts;
    size_t directions = 0;
    /// A row of `directions` for each column, at factorsTier(), for each expert or once for all.
    std::string factors;
    /// For each tensor, and each of kInputBlocks: the mean square of the inputs' rounding errors, with each column
    /// counting as its weights' squares do.
    std::vector<std::array<float, 2>> roundingNoise;
};

/// What running a model found, on its way into a file.
struct CalibrationFindings {
    std::vector<CalibratedInput> inputs;
    std::string dataset;
    uint64_t chunks = 0;
    uint64_t tokens = 0;
    /// What the user should know, a sentence each.
    std::vector<std::string> notes;
    ValueRanges ranges;
};

inline const Tier& factorsTier()
{
    return ggufFormat().tierNamed("Q8_0");
}

} // namespace tierscope
