#pragma once

#include "model/tensor.h"
#include "model/value_ranges.h"

#include <map>

namespace tierscope {

/// How many of a layer's inputs share a scale, where a runtime rounds them to 8 bits.
inline constexpr std::array<size_t, 2> kInputBlocks{32, 256};

/// An importance matrix as its file has it: mean squared activations by tensor name. A calibration is one with more.
struct ImportanceFile {
    struct Entry {
        std::vector<float> values;
        /// The width of one expert's row, or 0 where the file does not say.
        size_t columns = 0;
        /// The tokens behind each row. Empty where the file does not say.
        std::vector<float> counts;
        /// Which of the inputs the tensor reads.
        std::optional<size_t> input;
        /// What weightSample() gave for the tensor that was calibrated.
        std::vector<float> sample;
        /// As in CalibratedInput. Empty in a file of the first version.
        std::vector<float> roundingNoise;
    };

    /// How the columns of one layer input move together: a matrix F, of which F Fᵀ is the leading part of their
    /// correlations. It has a row for each column, and is repeated for each expert or shared by all.
    struct Input {
        Storage factors;
        size_t directions = 0;
        size_t columns = 0;
        size_t copies = 1;
        uint64_t fingerprint = 0;
    };

    InputFilePtr file;
    std::map<std::string, Entry> entries;
    std::vector<Input> inputs;
    std::string dataset;
    uint32_t chunks = 0;
    /// What a calibration ran on. Zero where the file does not say.
    uint64_t tokens = 0;

    ValueRanges ranges;
};

} // namespace tierscope
