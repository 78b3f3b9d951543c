#pragma once

#include "model/tensor.h"
#include "onnx/skeleton.h"

namespace tierscope::onnx {

/// Where something is in a model, counted in the order of a walk that enters each body at its node.
/// It holds for any copy of the model too.
struct Position {
    size_t graph = 0;
    int index = 0;

    auto operator<=>(const Position&) const = default;
};

/// One input of one node that reads a weight, directly or through Identity and Transpose nodes.
struct Use {
    enum class Kind : uint8_t {
        /// The right-hand side of a MatMul or Gemm, with the tensor's rows as its output channels.
        Product,
        /// The table of a Gather that picks the tensor's rows.
        Lookup,
        Convolution,
        Other
    };

    Position node;
    Kind kind = Kind::Other;
};

/// How the graph holds and uses a Tensor.
struct Weight {
    /// The name of its value in the graph.
    std::string name;
    /// Among the initializers, or among the nodes if it is a Constant.
    Position position;
    bool isConstantNode = false;
    int elementType = 0;
    /// Small constants, angles and quantisation scales, which fp16 compute leaves in fp32.
    bool keepsPrecision = false;
    /// Some node multiplies by it as a matrix, even if in a way that Use::Kind::Product does not cover.
    bool feedsProduct = false;
    /// Why it cannot even become fp16, or empty.
    std::string whyUntouchable;
    std::vector<Use> uses;
    /// The node inputs that name it.
    std::vector<std::pair<Position, int>> readers;
    /// The Identity and Transpose nodes between it and its uses.
    std::vector<Position> aliases;

    size_t count(Use::Kind kind) const { return static_cast<size_t>(std::ranges::count(uses, kind, &Use::kind)); }
};

/// The model's graphs in the order that Position counts them.
std::vector<GraphProto*> graphsOf(ModelProto& model);

struct FoundWeights {
    std::vector<Tensor> tensors;
    std::vector<Weight> weights;
};

/// Every initializer, and every large float Constant, in every graph.
FoundWeights findWeights(const Skeleton& skeleton, const std::filesystem::path& modelFile);

} // namespace tierscope::onnx
