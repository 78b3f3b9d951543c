#pragma once

#include "model/model.h"

namespace tierscope::onnx {

/// Pairs a model's tensors with those of the model that it was made from. Quantisers rename a weight, so one is looked
/// for under its name with any of their suffixes, and failing that by the label of its layer.
class Counterparts {
public:
    explicit Counterparts(const std::vector<Tensor>& tensors);

    /// Null if there is none with as many weights.
    const Tensor* find(const Tensor& original) const;

private:
    /// Tensors that share a key are in the order of their files and graphs.
    using Index = std::unordered_map<std::string, std::vector<const Tensor*>>;

    Index m_byStem;
    Index m_byLabel;
};

} // namespace tierscope::onnx
