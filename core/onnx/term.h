#pragma once

#include "onnx/formula.h"
#include "onnx/scope.h"
#include "onnx/weights.h"

namespace tierscope::onnx {

/// A constant that a term reads.
struct Part {
    ConstantPlace place;
    /// Zero for the shapes and byte tables that many weights share.
    uint64_t bytes = 0;
};

/// How a weight is quantised.
struct Form {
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
    /// The same with a float weight, which is to be its second input.
    NodeProto plain;
    std::string bias;
    /// Why the plain node cannot take its place, or empty.
    std::string whyIrreplaceable;
    /// Its inputs that are the weight's parts, where it is irreplaceable.
    std::vector<int> partInputs;
};

/// A value of the graph that is computed from constants, as far along the way from codes to a weight as it has come.
struct Term {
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
    Form form;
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
    void include(const Term& operand);
};

using MaybeTerm = std::optional<Term>;

/// What is known of a name in the graph.
struct Known {
    const NodeProto* producer = nullptr;
    Position position;
    const TensorProto* constant = nullptr;
    MaybeTerm term;
    bool isRead = false;
    bool hasEscaped = false;

    ConstantPlace place() const { return {position, producer != nullptr}; }
};

/// What a node can see.
struct Surroundings {
    const Skeleton& skeleton;
    const Scope<Known*>& names;
    const std::unordered_map<std::string_view, size_t>& readerCounts;

    const Known* known(const std::string& name) const;
    const Term* term(const std::string& name) const;
    /// The producer, if it is this standard operator.
    const Known* madeBy(const std::string& name, std::string_view op) const;
    /// The values of a short int64 constant, which becomes a part of the term.
    std::optional<std::vector<int64_t>> integers(const std::string& name, Term& user) const;
};

/// A stored tensor as a term, if it holds numbers that a weight could be made from.
MaybeTerm termOf(const Skeleton& skeleton, const TensorProto& tensor, ConstantPlace place);

/// The node's result, if it is a standard operator that carries a term towards a weight.
MaybeTerm foldStandardNode(const NodeProto& node, const Surroundings& around);

/// The same for the operators that know of quantisation. A recurrent layer has two weights.
std::vector<Term> foldQuantisedNode(const NodeProto& node, const Surroundings& around);

} // namespace tierscope::onnx
