#pragma once

#include "model/tensor.h"

namespace tierscope {

/// A part of a model, as the dots in its tensors' labels tell. A part with a single child is joined to it.
struct Module {
    std::string name;
    /// All that are below it.
    std::vector<size_t> tensors;

    /// The whole model, which has no name.
    static Module of(const std::vector<Tensor>& tensors);
    /// In reading order. Empty for a single tensor.
    std::vector<Module> submodules(const std::vector<Tensor>& all) const;

    /// How much of each label is above its children.
    size_t prefixLength = 0;
};

} // namespace tierscope
