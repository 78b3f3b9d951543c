#pragma once

#include "model/tensor.h"

namespace tierscope {

/// A place for every tensor that can be quantised: layers run across, and what a layer holds runs down. Widths are in
/// columns.
struct LayerGrid {
    struct Cell {
        size_t tensor = 0;
        size_t row = 0;
        double left = 0;
        double width = 1;
        /// Given for a tensor outside the layers, which its row and column do not name.
        std::string caption;
    };

    struct Span {
        std::string label;
        double left = 0;
        double width = 0;
    };

    std::vector<std::string> rows;
    std::vector<Span> layers;
    /// Such as an encoder and a decoder. Empty where there is only one.
    std::vector<Span> stacks;
    std::vector<Cell> cells;
    double width = 0;

    /// Rows go by the tensors' names where layers are alike, and otherwise by their roles.
    static LayerGrid of(const std::vector<Tensor>& tensors);
};

} // namespace tierscope
