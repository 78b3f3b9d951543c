#pragma once

#include "planning/damage.h"

namespace tierscope {

/// The tensor x tier matrix, for writing out.
struct MatrixReport {
    const Model& model;
    /// The columns.
    Tiers tiers;
    size_t blockSize = kDefaultBlockSize;
    /// One for each tensor.
    std::vector<TensorFigures> figures;
    std::vector<std::string> notes;
    /// If there is one, JSON and CSV give each cell's predicted damage.
    DamageModelPtr damage;

    /// MSE, and sparsity for ternary. Tensors that cannot be quantised are summed up in a line.
    std::string asText() const;
    std::string asJson() const;
    /// A line for each tensor and tier.
    std::string asCsv() const;
};

/// "gpt2-F16.gguf: GGUF, 148 tensors, 124 M weights, 252.5 MB"
std::string summaryOf(const Model& model);

} // namespace tierscope
