#pragma once

#include "model/tensor.h"
#include "onnx/weights/channels.h"

namespace tierscope::onnx {

/// Where something is in a model, counted in the order of a walk that enters each body at its node, and
/// the functions last. It holds for any copy of the model too.
struct Position {
    size_t graph = 0;
    int index = 0;

    auto operator<=>(const Position&) const = default;
};

struct ConstantPlace {
    /// Among the initializers, or among the nodes if it is a Constant.
    Position position;
    bool isNode = false;

    auto operator<=>(const ConstantPlace&) const = default;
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
    /// What a product or a Conv multiplies it with.
    std::string input;
};

/// What a tensor's values rule out.
struct ValueRange {
    uint64_t nonFinite = 0;
    double peak = 0;
    // For fp16.
    bool isTooLarge = false;
    bool isTooSmall = false;
    /// Only some of the values were read.
    bool isSampled = false;

    bool fitsHalf() const { return !isTooLarge && !isTooSmall; }
};

/// How the graph holds and uses a Tensor.
struct Weight {
    /// The name of its value in the graph.
    std::string name;
    ConstantPlace place;
    /// Its graph is a function's, or a body within one.
    bool isInFunction = false;
    int64_t opset = 0;
    int elementType = 0;
    /// Small constants, angles and quantisation scales, which fp16 compute leaves in fp32.
    bool keepsPrecision = false;
    /// It ends up as a layer's weight, even if in a way that no Use::Kind covers.
    bool feedsLayer = false;
    /// A mask, a table of positions or a bank of filters, although it is used as a learnt weight is.
    bool isComputed = false;
    /// Its rows are the output channels of an operator that no Use::Kind covers, or of a convolution.
    bool hasKnownChannels = false;
    /// Given where they are neither its stored rows nor its stored columns. The tensor's storage is then a view that
    /// gathers them from `asStored`.
    std::optional<Channels> scatteredChannels;
    Storage asStored;
    ValueRange range;
    /// The largest magnitude in the bias of a Conv or a Gemm that it is the weight of.
    float largestBias = 0;
    /// For the codes of a quantised weight that stays as it is stored: why it is not decoded.
    std::string whyUndecoded;
    /// Why it cannot even become fp16, or empty.
    std::string whyUntouchable;
    std::vector<Use> uses;
    /// The node inputs that name it.
    std::vector<std::pair<Position, int>> readers;
    /// The Identity and Transpose nodes between it and its uses.
    std::vector<Position> aliases;

    size_t count(Use::Kind kind) const { return static_cast<size_t>(std::ranges::count(uses, kind, &Use::kind)); }
    bool isLearnt() const { return !isComputed && (feedsLayer || count(Use::Kind::Other) < uses.size()); }
};

struct FoundWeights {
    std::vector<Tensor> tensors;
    std::vector<Weight> weights;
};

/// Every initializer, and every large float Constant, in every graph and function. A tensor whose payload is
/// Padding stands in for one that is stored otherwise, and is given no bytes.
FoundWeights findWeights(const Skeleton& skeleton, const std::filesystem::path& modelFile);

} // namespace tierscope::onnx
