#include "onnx/weights/quantised_layouts.h"

#include "base/text.h"

#include <fmt/format.h>

namespace tierscope::onnx {
namespace {

struct KnownLayout {
    int inputs;
    /// Those that we follow, or that have no bearing on the weight.
    std::vector<std::string_view> attributes;
};

/// Follows ONNX 1.24, and the com.microsoft operators of ONNX Runtime 1.32.
const std::map<std::string_view, KnownLayout>& knownLayouts()
{
    static const std::map<std::string_view, KnownLayout> layouts{
        {"DequantizeLinear", {3, {"axis", "block_size", "output_dtype"}}},
        {"MatMulNBits", {6, {"K", "N", "bits", "block_size", "accuracy_level"}}},
        {"GatherBlockQuantized", {4, {"bits", "block_size", "gather_axis", "quantize_axis"}}},
        {"MatMulBnb4", {3, {"K", "N", "block_size", "quant_type", "transB", "training_mode"}}},
        {"MatMulInteger", {4}},
        {"MatMulIntegerToFloat", {7}},
        {"DynamicQuantizeMatMul", {5}},
        {"QLinearMatMul", {8}},
        {"QGemm", {9, {"alpha", "transA", "transB"}}},
        {"ConvInteger", {4, {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}}},
        {"QLinearConv", {9, {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides", "channels_last"}}},
        {"QAttention",
         {9, {"num_heads", "unidirectional", "do_rotary", "past_present_share_buffer", "mask_filter_value", "scale"}}},
        {"DynamicQuantizeLSTM",
         {12,
          {"activations", "activation_alpha", "activation_beta", "clip", "direction", "hidden_size", "input_forget"}}}};
    return layouts;
}

} // namespace

bool isQuantisedOperator(const NodeProto& node)
{
    static constexpr std::array parts{"Quant",   "QLinear", "QGemm", "QAttention", "QMoE",   "QOrdered",    "QEmbed",
                                      "Integer", "NBits",   "Bnb4",  "FpQ4",       "Float8", "MatMulPacked"};
    return std::ranges::any_of(parts, [&](const char* part) { return contains(node.op_type(), part); });
}

std::string unknownLayoutOf(const NodeProto& node)
{
    const auto known = knownLayouts().find(node.op_type());
    if (known == knownLayouts().end())
        return {};
    for (const AttributeProto& attribute : node.attribute()) {
        const bool isUsualOrder = attribute.name() == "weight_prepacked" && attribute.i() == 0;
        const bool isOtherCodeBook = attribute.name() == "quant_type" && attribute.i() != 0 && attribute.i() != 1;
        if (isOtherCodeBook || (!isUsualOrder && std::ranges::count(known->second.attributes, attribute.name()) == 0))
            return printable(attribute.name());
    }
    for (int input = known->second.inputs; input < node.input_size(); ++input) {
        if (!node.input(input).empty())
            return fmt::format("the further input {}", printable(node.input(input)));
    }
    return {};
}

std::string describeUndecodedLayout(const NodeProto& node)
{
    const std::string cause = unknownLayoutOf(node);
    return fmt::format("{} reads it in a layout that Tierscope does not decode{}", printable(node.op_type()),
                       cause.empty() ? "" : " (" + cause + ")");
}

} // namespace tierscope::onnx
