#pragma once

#include "onnx/file/skeleton.h"

#include <unordered_set>

namespace tierscope::onnx {

/// Finds the constants that end up as the weights of products, convolutions and lookups: directly, through arithmetic
/// on constants alone (weight normalisation, the slices of an LSTM), or as the arguments of a function.
class LayerInputs {
public:
    using Names = std::unordered_set<std::string_view>;

    explicit LayerInputs(const Skeleton& skeleton);

    const Names& of(size_t root, int depth = 0);

private:
    bool takesWeight(const NodeProto& node, int input, int depth);

    const Skeleton& m_skeleton;
    /// Roots, by domain and name.
    std::map<std::pair<std::string_view, std::string_view>, size_t> m_functions;
    std::map<size_t, Names> m_found;
};

} // namespace tierscope::onnx
