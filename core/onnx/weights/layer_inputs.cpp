#include "onnx/weights/layer_inputs.h"

#include "onnx/weights/layer_operators.h"

namespace tierscope::onnx {
namespace {

constexpr int kMostCallDepth = 30;

void collectConstants(const GraphProto& graph, LayerInputs::Names& constants, std::vector<const NodeProto*>& nodes)
{
    for (const TensorProto& tensor : graph.initializer())
        constants.insert(tensor.name());
    for (const NodeProto& node : graph.node()) {
        nodes.push_back(&node);
        const std::vector<const GraphProto*> bodies = bodiesOf(node);
        for (const GraphProto* body : bodies)
            collectConstants(*body, constants, nodes);
        const auto isConstant = [&](const std::string& name) { return name.empty() || constants.contains(name); };
        if (bodies.empty() && std::ranges::all_of(node.input(), isConstant))
            constants.insert(node.output().begin(), node.output().end());
    }
}

} // namespace

LayerInputs::LayerInputs(const Skeleton& skeleton)
    : m_skeleton(skeleton)
{
    size_t root = 0;
    for (const auto& function : skeleton.model.functions())
        m_functions.try_emplace({function.domain(), function.name()}, ++root);
}

bool LayerInputs::takesWeight(const NodeProto& node, int input, int depth)
{
    if (const auto called = m_functions.find({node.domain(), node.op_type()}); called != m_functions.end()) {
        const auto& parameters = m_skeleton.root(called->second).input();
        return depth < kMostCallDepth && input < parameters.size()
            && of(called->second, depth + 1).contains(parameters[input].name());
    }
    return takesLayerWeight(node, input) || (input == 0 && isOp(node, "Gather") && intAttribute(node, "axis", 0) == 0);
}

const LayerInputs::Names& LayerInputs::of(size_t root, int depth)
{
    const auto [entry, isNew] = m_found.try_emplace(root);
    Names& found = entry->second;
    if (!isNew)
        return found;
    Names constants;
    // A caller may pass a weight as any of a function's arguments.
    for (int input = 0; root > 0 && input < m_skeleton.root(root).input_size(); ++input)
        constants.insert(m_skeleton.root(root).input(input).name());
    std::vector<const NodeProto*> nodes;
    collectConstants(m_skeleton.root(root), constants, nodes);
    for (size_t index = nodes.size(); index-- > 0;) {
        const NodeProto& node = *nodes[index];
        const bool makesWeight = !isOp(node, "Shape")
            && std::ranges::any_of(node.output(), [&](const std::string& name) { return found.contains(name); });
        for (int input = 0; input < node.input_size(); ++input) {
            if (!node.input(input).empty() && constants.contains(node.input(input))
                && (makesWeight || takesWeight(node, input, depth)))
                found.insert(node.input(input));
        }
    }
    return found;
}

} // namespace tierscope::onnx
