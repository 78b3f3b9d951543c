#pragma once

#include "analysis/analysis.h"
#include "planning/mix.h"

namespace tierscope {

/// One of a model's tensors as another file has it.
struct Compared {
    size_t tensor = 0;
    std::string type;
    /// The nearest tier of ours, if there is one.
    const Tier* tier = nullptr;
    uint64_t bytes = 0;
    /// NaN where either side cannot be decoded.
    double mse = NAN;
    double relativeError = NAN;
};

struct Comparison {
    std::vector<Compared> tensors;
    /// The ids of those that the other file lacks, or has in another shape.
    std::vector<std::string> missing;
    std::optional<size_t> blockSize;
};

/// The type of every tensor that `other` shares with `model`. It is an error if it shares none. No weights are read.
Comparison compareHeaders(const Model& model, const Model& other);
/// The same, with each one's real error.
Comparison compareModels(const Model& model, const Model& other, const Task& task);

/// Replaces the plan's tiers with the other file's.
Skips adoptMix(const Model& model, const Comparison& comparison, Plan& plan);

} // namespace tierscope
