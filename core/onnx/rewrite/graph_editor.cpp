#include "onnx/rewrite/graph_editor.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tierscope::onnx {

GraphEditor::GraphEditor(Skeleton& skeleton)
    : m_skeleton(skeleton)
{
    for (size_t root = 0; root < skeleton.rootCount(); ++root)
        addGraph(skeleton.root(root), root);
    for (const GraphProto* graph : m_graphs) {
        for (const auto& input : graph->input())
            m_names.insert(input.name());
        for (const TensorProto& tensor : graph->initializer())
            m_names.insert(tensor.name());
        for (const auto& sparse : graph->sparse_initializer())
            m_names.insert(sparse.values().name());
        for (const auto& info : graph->value_info())
            m_names.insert(info.name());
        for (const NodeProto& node : graph->node())
            m_names.insert(node.output().begin(), node.output().end());
    }
}

void GraphEditor::addGraph(GraphProto& graph, size_t root)
{
    m_graphs.push_back(&graph);
    m_roots.push_back(root);
    for (NodeProto& node : *graph.mutable_node()) {
        for (GraphProto* body : bodiesOf(node))
            addGraph(*body, root);
    }
}

size_t GraphEditor::outermost(size_t graph) const
{
    return static_cast<size_t>(std::ranges::lower_bound(m_roots, m_roots[graph]) - m_roots.begin());
}

std::string GraphEditor::freshName(const std::string& wanted)
{
    std::string name = wanted;
    for (int number = 2; !m_names.insert(name).second; ++number)
        name = fmt::format("{}_{}", wanted, number);
    return name;
}

TensorProto& GraphEditor::addInitializer(size_t graphNumber, const std::string& name, int elementType,
                                         const std::vector<uint64_t>& shape)
{
    TensorProto& tensor = *graph(graphNumber).add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(elementType);
    for (const uint64_t size : shape)
        tensor.add_dims(static_cast<int64_t>(size));
    m_addedInitializers.insert(&tensor);
    return tensor;
}

std::string GraphEditor::sharedFloats(size_t graph, const std::string& name, const std::vector<uint64_t>& shape,
                                      const std::vector<float>& values)
{
    std::string& actual = m_shared[{m_roots[graph], name}];
    if (actual.empty()) {
        actual = freshName("tierscope/" + name);
        addInitializer(outermost(graph), actual, TensorProto::FLOAT, shape)
            .set_raw_data(values.data(), values.size() * sizeof(float));
    }
    return actual;
}

std::string GraphEditor::sharedIntegers(size_t graph, const std::vector<int64_t>& values)
{
    const std::string name = fmt::format("{}", fmt::join(values, "x"));
    std::string& actual = m_shared[{m_roots[graph], name}];
    if (actual.empty()) {
        actual = freshName("tierscope/" + name);
        addInitializer(outermost(graph), actual, TensorProto::INT64, {values.size()})
            .set_raw_data(values.data(), values.size() * sizeof(int64_t));
    }
    return actual;
}

NodeProto& GraphEditor::addNode(Nodes& nodes, const std::string& op, std::initializer_list<std::string> inputs,
                                const std::string& output)
{
    NodeProto& node = *nodes.emplace_back(std::make_unique<NodeProto>());
    node.set_op_type(op);
    for (const std::string& input : inputs)
        node.add_input(input);
    node.add_output(output);
    allowRemoval(node);
    return node;
}

NodeProto& GraphEditor::addCast(Nodes& nodes, const std::string& input, int elementType, const std::string& output)
{
    NodeProto& cast = addNode(nodes, "Cast", {input}, output);
    addIntAttribute(cast, "to", elementType);
    return cast;
}

void GraphEditor::addWidening(Nodes& nodes, const std::string& input, const std::string& output)
{
    m_widenings.insert(&addCast(nodes, input, TensorProto::FLOAT, output));
}

NodeProto& GraphEditor::addAlias(Nodes& nodes, const std::string& input, bool flips, const std::string& output)
{
    NodeProto& alias = addNode(nodes, flips ? "Transpose" : "Identity", {input}, output);
    if (flips)
        addIntsAttribute(alias, "perm", {1, 0});
    return alias;
}

const TensorProto& GraphEditor::valueOf(const ConstantPlace& constant)
{
    const Position position = constant.position;
    return constant.isNode ? *constantValue(node(position)) : graph(position.graph).initializer(position.index);
}

void GraphEditor::allowRemoval(const ConstantPlace& constant)
{
    if (constant.isNode)
        allowRemoval(node(constant.position));
    else
        m_removableInitializers.insert(&valueOf(constant));
}

void GraphEditor::remove(const ConstantPlace& constant)
{
    if (constant.isNode)
        nodesReplacing(constant.position);
    else
        m_removedInitializers.insert(&valueOf(constant));
}

Nodes GraphEditor::takeNodes(GraphProto& graph)
{
    std::vector<NodeProto*> released(static_cast<size_t>(graph.node_size()));
    graph.mutable_node()->ExtractSubrange(0, graph.node_size(), released.data());
    return {released.begin(), released.end()};
}

void GraphEditor::putNodes(GraphProto& graph, Nodes& nodes)
{
    for (auto& node : nodes)
        graph.mutable_node()->AddAllocated(node.release());
    nodes.clear();
}

void GraphEditor::applyEdits()
{
    for (size_t number = 0; number < m_graphs.size(); ++number) {
        GraphProto& edited = graph(number);
        Nodes original = takeNodes(edited);
        Nodes nodes = std::move(m_atStart[number]);
        for (size_t index = 0; index < original.size(); ++index) {
            const auto replacement = m_replacements.find({number, static_cast<int>(index)});
            (replacement == m_replacements.end() ? nodes : m_retired).push_back(std::move(original[index]));
            if (replacement != m_replacements.end())
                std::ranges::move(replacement->second, std::back_inserter(nodes));
        }
        putNodes(edited, nodes);

        // Up to IR 3 every initializer is also an input. From IR 4 on that would make it one that a caller may set.
        std::unordered_set<std::string> notInputs;
        std::unordered_set<std::string> retyped;
        for (const TensorProto& tensor : edited.initializer()) {
            if (m_removedInitializers.contains(&tensor) || m_addedInitializers.contains(&tensor))
                retyped.insert(tensor.name());
            if (m_removedInitializers.contains(&tensor) || m_skeleton.model.ir_version() < 4)
                notInputs.insert(tensor.name());
        }
        eraseIf(edited.mutable_input(), [&](const auto& input) { return notInputs.contains(input.name()); });
        eraseIf(edited.mutable_value_info(), [&](const auto& info) { return retyped.contains(info.name()); });
        eraseIf(edited.mutable_initializer(),
                [&](const TensorProto& tensor) { return m_removedInitializers.contains(&tensor); });
    }
    m_skeleton.model.set_ir_version(std::max<int64_t>(m_skeleton.model.ir_version(), 4));
}

void GraphEditor::sweep(GraphProto& graph, std::unordered_set<std::string>& usedOutside)
{
    std::unordered_set<std::string> used;
    for (const auto& output : graph.output())
        used.insert(output.name());
    std::unordered_set<const NodeProto*> dead;
    std::unordered_set<std::string> gone;
    for (int index = graph.node_size(); index-- > 0;) {
        NodeProto& node = *graph.mutable_node(index);
        if (m_removableNodes.contains(&node)
            && std::ranges::none_of(node.output(), [&](const std::string& name) { return used.contains(name); })) {
            dead.insert(&node);
            gone.insert(node.output().begin(), node.output().end());
            continue;
        }
        for (const std::string& output : node.output())
            used.erase(output);
        used.insert(node.input().begin(), node.input().end());
        for (GraphProto* body : bodiesOf(node))
            sweep(*body, used);
    }
    eraseIf(graph.mutable_node(), [&](const NodeProto& node) { return dead.contains(&node); });
    std::unordered_set<std::string> notInputs;
    eraseIf(graph.mutable_initializer(), [&](const TensorProto& tensor) {
        const bool goes = used.erase(tensor.name()) == 0
            && (m_addedInitializers.contains(&tensor) || m_removableInitializers.contains(&tensor));
        if (goes)
            notInputs.insert(tensor.name());
        return goes;
    });
    eraseIf(graph.mutable_input(), [&](const auto& input) { return notInputs.contains(input.name()); });
    gone.merge(notInputs);
    eraseIf(graph.mutable_value_info(), [&](const auto& info) { return gone.contains(info.name()); });
    usedOutside.merge(used);
}

void GraphEditor::finish()
{
    const auto isMicrosoft = [](const auto& item) { return item.domain() == kMicrosoftDomain; };
    const auto import = [&](OpsetImports& imports) {
        if (std::ranges::any_of(imports, isMicrosoft))
            return;
        auto& opset = *imports.Add();
        opset.set_domain(std::string(kMicrosoftDomain));
        opset.set_version(1);
    };
    for (size_t root = 0; root < m_skeleton.rootCount(); ++root) {
        std::unordered_set<std::string> unresolved;
        sweep(m_skeleton.root(root), unresolved);
        bool isNeeded = false;
        forEachNode(m_skeleton.root(root), [&](const NodeProto& node) { isNeeded |= isMicrosoft(node); });
        if (isNeeded)
            import(*m_skeleton.model.mutable_opset_import());
        if (isNeeded && root > 0)
            import(*m_skeleton.model.mutable_functions(static_cast<int>(root - 1))->mutable_opset_import());
    }
}

} // namespace tierscope::onnx
