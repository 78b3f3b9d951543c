#pragma once

#include "planning/damage.h"

#include <iosfwd>

namespace tierscope {

inline constexpr std::string_view kWhyMseRises =
    "Calibrated rounding moves weights further, so that their errors cancel: MSE rises while the output error falls.";

/// The tensor x tier matrix, for writing out.
struct MatrixReport {
    const Model& model;
    /// The columns.
    Tiers tiers;
    size_t blockSize = kDefaultBlockSize;
    /// One for each tensor, or none where `findFigures` gives them.
    std::vector<TensorFigures> figures;
    std::vector<std::string> notes;
    /// If there is one, JSON and CSV give each cell's predicted damage.
    DamageModelPtr damage;
    /// Gives a tensor's figures when its turn comes, since they take kilobytes each.
    std::function<TensorFigures(size_t)> findFigures;
    /// Then cells have an output error.
    bool isCalibrated = false;

    TensorFigures figuresOf(size_t tensor) const;

    /// MSE, and sparsity for ternary. Tensors that cannot be quantised are summed up in a line.
    std::string asText() const;
    std::string asJson() const;
    /// A line for each tensor and tier.
    std::string asCsv() const;
    /// The same, a tensor at a time.
    void writeJson(std::ostream& out) const;
    void writeCsv(std::ostream& out) const;
};

/// "gpt2-F16.gguf: GGUF, 148 tensors, 124 M weights, 252.5 MB"
std::string summaryOf(const Model& model);

} // namespace tierscope
