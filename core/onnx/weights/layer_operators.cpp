#include "onnx/weights/layer_operators.h"

namespace tierscope::onnx {
namespace {

enum class WeightLayout : uint8_t {
    /// A side of a matrix product, turned as the node's attributes say.
    Operand,
    /// [..., in, out]
    InputsFirst,
    /// [..., out, in]
    OutputsFirst,
    /// [out, in / groups, kernel...]
    Kernel,
    /// [in, out / groups, kernel...]
    TransposedKernel,
    Equation
};

struct LayerOperator {
    /// A bit for each input that may be a weight.
    unsigned inputs;
    WeightLayout layout;
};

const LayerOperator* layerOperatorOf(const NodeProto& node, int input)
{
    using enum WeightLayout;
    // Follows ONNX 1.24, and the com.microsoft operators of ONNX Runtime 1.32.
    static const std::map<std::string_view, LayerOperator> operators{
        {"MatMul", {0b11, Operand}},
        {"FusedMatMul", {0b11, Operand}},
        {"FusedMatMulActivation", {0b11, Operand}},
        {"TransposeMatMul", {0b11, Operand}},
        {"Gemm", {0b11, Operand}},
        {"FusedGemm", {0b11, Operand}},
        {"GemmFastGelu", {0b10, InputsFirst}},
        {"Attention", {0b10, InputsFirst}},
        {"PackedAttention", {0b10, InputsFirst}},
        {"DecoderMaskedSelfAttention", {0b10, InputsFirst}},
        {"DecoderAttention", {0b1100, InputsFirst}},
        {"LongformerAttention", {0b10010, InputsFirst}},
        {"GatedRelativePositionBias", {0b1000, InputsFirst}},
        {"RNN", {0b110, OutputsFirst}},
        {"GRU", {0b110, OutputsFirst}},
        {"LSTM", {0b110, OutputsFirst}},
        {"MoE", {0b1010100, OutputsFirst}},
        {"EmbedLayerNormalization", {0b11100, OutputsFirst}},
        {"Conv", {0b10, Kernel}},
        {"FusedConv", {0b10, Kernel}},
        {"NhwcConv", {0b10, Kernel}},
        {"NhwcFusedConv", {0b10, Kernel}},
        {"DeformConv", {0b10, Kernel}},
        {"CausalConvWithState", {0b10, Kernel}},
        {"ConvTranspose", {0b10, TransposedKernel}},
        {"ConvTransposeWithDynamicPads", {0b10, TransposedKernel}},
        {"Einsum", {0xFF, Equation}}};
    const auto found = operators.find(node.op_type());
    // The standard Attention takes keys where Microsoft's takes weights.
    return found != operators.end() && input < 8 && (found->second.inputs >> input & 1) != 0 && !isOp(node, "Attention")
        ? &found->second
        : nullptr;
}

size_t summedAxisOfOperand(const NodeProto& node, int input, size_t rank)
{
    const bool isTurned = intAttribute(node, input == 0 ? "transA" : "transB", 0) != 0;
    if (isTurned == (input == 1))
        return rank - 1;
    return intAttribute(node, input == 0 ? "transBatchA" : "transBatchB", 0) != 0 ? 0 : rank - 2;
}

/// A letter is summed if the result lacks it, or where no result is written, if it is there twice.
std::optional<std::vector<bool>> summedInEquation(std::string equation, int input, size_t rank)
{
    std::erase(equation, ' ');
    const size_t arrow = equation.find("->");
    const std::string operands = equation.substr(0, arrow);
    size_t start = 0;
    for (int skipped = 0; skipped < input; ++skipped) {
        start = operands.find(',', start);
        if (start == std::string::npos)
            return std::nullopt;
        ++start;
    }
    std::string letters = operands.substr(start, operands.find(',', start) - start);
    if (const size_t dots = letters.find("..."); dots != std::string::npos && letters.size() - 3 <= rank)
        letters.replace(dots, 3, rank - (letters.size() - 3), '.');
    if (letters.size() != rank)
        return std::nullopt;
    std::vector<bool> isSummed;
    for (const char letter : letters)
        isSummed.push_back(letter != '.'
                           && (arrow == std::string::npos ? std::ranges::count(operands, letter) > 1
                                                          : equation.find(letter, arrow) == std::string::npos));
    return isSummed;
}

} // namespace

bool takesLayerWeight(const NodeProto& node, int input)
{
    return layerOperatorOf(node, input) != nullptr;
}

std::optional<SummedAxes> summedAxesOf(const NodeProto& node, int input, const Shape& shape)
{
    const LayerOperator* layer = layerOperatorOf(node, input);
    const size_t rank = shape.size();
    // In a function, an attribute may take its value from the caller.
    if (!layer || rank < 2 || std::ranges::any_of(node.attribute(), &AttributeProto::has_ref_attr_name))
        return std::nullopt;
    SummedAxes axes{shape, std::vector<bool>(rank, false)};
    switch (layer->layout) {
    case WeightLayout::Operand: axes.isSummed[summedAxisOfOperand(node, input, rank)] = true; break;
    case WeightLayout::InputsFirst: axes.isSummed[rank - 2] = true; break;
    case WeightLayout::OutputsFirst: axes.isSummed[rank - 1] = true; break;
    case WeightLayout::Kernel: std::fill(axes.isSummed.begin() + 1, axes.isSummed.end(), true); break;
    case WeightLayout::TransposedKernel: {
        const auto groups = static_cast<uint64_t>(intAttribute(node, "group", 1));
        if (groups == 0 || shape[0] % groups != 0)
            return std::nullopt;
        axes.shape[0] /= groups;
        axes.shape.insert(axes.shape.begin(), groups);
        axes.isSummed.assign(rank + 1, true);
        axes.isSummed[0] = axes.isSummed[2] = false;
        break;
    }
    case WeightLayout::Equation: {
        const AttributeProto* equation = findAttribute(node, "equation");
        auto isSummed = equation ? summedInEquation(equation->s(), input, rank) : std::nullopt;
        if (!isSummed)
            return std::nullopt;
        axes.isSummed = std::move(*isSummed);
    }
    }
    return axes;
}

} // namespace tierscope::onnx
