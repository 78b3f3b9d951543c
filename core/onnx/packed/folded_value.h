#pragma once

#include "onnx/file/scope.h"
#include "onnx/packed/formula.h"
#include "onnx/weights/weights.h"

namespace tierscope::onnx {

/// A constant that a folded value reads.
struct Part {
    ConstantPlace place;
    /// Zero for the shapes and byte tables that many weights share.
    uint64_t bytes = 0;
};

/// How a weight is quantised.
struct Quantisation {
    /// "int8", "nf4", or the tier whose layout the codes have.
    std::string codes;
    uint64_t codeBits = 0;
    bool hasZeroPoints = false;
    uint64_t scales = 0;
    /// Zero unless blocks of a row have their own scales.
    uint64_t blockSize = 0;
    /// Its operator quantises the activations too, or is one that some runtimes lack.
    bool needsOwnOperator = false;
    /// A runtime leaves a DequantizeLinear in the graph, or fuses it into the next node.
    bool isDequantiseNode = false;
};

/// An operator that takes a weight's codes and gives its product with the activations.
struct PackedProduct {
    /// The names of what turns activations to codes and back. With no scale, they are floats.
    struct Scaling {
        std::string scale;
        std::string zeroPoint;
    };

    /// The same with a float weight, which is to be its second input.
    NodeProto plain;
    std::string bias;
    /// Why the plain node cannot take its place, or empty.
    std::string whyIrreplaceable;
    /// Its inputs that are the weight's parts, where it is irreplaceable.
    std::vector<int> partInputs;
    Scaling input;
    Scaling output;
    /// The weight's scales, if the bias is integers in units of those times the input's.
    std::string biasScales;
    /// The plain node's inputs after the weight and any bias.
    std::vector<std::string> laterInputs;
};

/// A value of the graph that is computed from constants, as far along the way from codes to a weight as it has come.
struct FoldedValue {
    enum class Stage : uint8_t {
        /// Floats that may serve as scales.
        Plain,
        /// 16-bit floats in their stored shape.
        Halves,
        /// The values of a uint8 tensor, which may pick from a table.
        Bytes,
        Codes,
        /// The sums of a MatMulInteger or ConvInteger, whose scale comes later.
        Sums,
        Widened,
        Scaled
    };

    Formula values;
    int elementType = 0;
    Stage stage = Stage::Plain;
    /// The codes come first.
    std::vector<Part> parts;
    std::vector<Position> nodes;
    Quantisation quantisation;
    /// The value holds only the rows that these indices pick, while `values` has them all.
    std::string indices;
    /// The value is the transpose of `values`.
    bool isFlipped = false;
    /// For sums: the node that made them, and the float bias that was rounded and added to them.
    const NodeProto* integerProduct = nullptr;
    std::string bias;
    std::optional<PackedProduct> product;

    bool isCodes() const { return stage == Stage::Bytes || stage == Stage::Codes; }
    bool isWeight() const { return stage == Stage::Widened || stage == Stage::Scaled; }
    /// The value is `values` as they are.
    bool isWhole() const { return indices.empty() && !isFlipped && stage != Stage::Sums; }
    void include(const FoldedValue& operand);
};

using MaybeFolded = std::optional<FoldedValue>;

/// What is known of a name in the graph.
struct GraphValue {
    const NodeProto* producer = nullptr;
    Position position;
    const TensorProto* constant = nullptr;
    MaybeFolded folded;
    bool isRead = false;
    bool hasEscaped = false;

    ConstantPlace place() const { return {position, producer != nullptr}; }
};

/// What a node can see.
struct FoldContext {
    const Skeleton& skeleton;
    const Scope<GraphValue*>& names;
    const std::unordered_map<std::string_view, size_t>& readerCounts;

    const GraphValue* find(const std::string& name) const;
    const FoldedValue* folded(const std::string& name) const;
    /// The producer, if it is this standard operator.
    const GraphValue* madeBy(const std::string& name, std::string_view op) const;
    /// The values of a short int64 constant, which becomes a part of the folded value.
    std::optional<std::vector<int64_t>> integers(const std::string& name, FoldedValue& user) const;
};

/// A stored tensor as a folded value, if it holds numbers that a weight could be made from.
MaybeFolded foldConstant(const Skeleton& skeleton, const TensorProto& tensor, ConstantPlace place);

/// The node's result, if it is a standard operator that carries a folded value towards a weight.
MaybeFolded foldStandardNode(const NodeProto& node, const FoldContext& context);

/// The same for the operators that know of quantisation. A recurrent layer has two weights.
std::vector<FoldedValue> foldQuantisedNode(const NodeProto& node, const FoldContext& context);

} // namespace tierscope::onnx
