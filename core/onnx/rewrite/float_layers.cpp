#include "onnx/rewrite/float_layers.h"

namespace tierscope::onnx {

void shieldFloatLayers(GraphEditor& editor)
{
    const auto isNamed = [](const NodeProto& node, std::initializer_list<std::string_view> ops) {
        return node.output_size() > 0 && std::ranges::count(ops, node.op_type()) > 0;
    };
    std::unordered_set<std::string> dequantised;
    std::unordered_set<std::string> quantised;
    for (size_t number = 0; number < editor.graphCount(); ++number) {
        const auto& nodes = editor.graph(number).node();
        for (const NodeProto& node : nodes) {
            if (isNamed(node, {"DequantizeLinear"})
                || (isNamed(node, {"Transpose", "Reshape", "MaxPool", "Squeeze", "Unsqueeze", "Slice", "Identity"})
                    && dequantised.contains(inputOf(node, 0))))
                dequantised.insert(node.output(0));
        }
        for (int index = nodes.size(); index-- > 0;) {
            const NodeProto& node = nodes.Get(index);
            if (isNamed(node, {"QuantizeLinear"})
                || (isNamed(node, {"Relu", "Clip", "Transpose", "Reshape", "MaxPool", "Identity"})
                    && quantised.contains(node.output(0))))
                quantised.insert(inputOf(node, 0));
        }
    }
    for (size_t number = 0; number < editor.graphCount() && !quantised.empty(); ++number) {
        Nodes nodes;
        for (std::unique_ptr<NodeProto>& node : GraphEditor::takeNodes(editor.graph(number))) {
            if (isNamed(*node, {"Conv", "ConvTranspose", "Gemm"}) && dequantised.contains(inputOf(*node, 0))
                && !dequantised.contains(inputOf(*node, 1)) && quantised.contains(node->output(0))) {
                NodeProto& shield =
                    editor.addNode(nodes, "LeakyRelu", {node->input(0)}, editor.freshName(node->input(0) + "_float"));
                AttributeProto& slope = *shield.add_attribute();
                slope.set_name("alpha");
                slope.set_type(AttributeProto::FLOAT);
                slope.set_f(1);
                node->set_input(0, shield.output(0));
            }
            nodes.push_back(std::move(node));
        }
        GraphEditor::putNodes(editor.graph(number), nodes);
    }
}

} // namespace tierscope::onnx
