#include "onnx/rewrite/tapping.h"

#include <algorithm>
#include <set>

namespace tierscope::onnx {
namespace {

Tap::Window windowOf(const NodeProto& convolution, const Shape& shape)
{
    const auto integers = [&](std::string_view name) {
        const AttributeProto* attribute = findAttribute(convolution, name);
        return attribute ? std::vector(attribute->ints().begin(), attribute->ints().end()) : std::vector<int64_t>();
    };
    const AttributeProto* autoPad = findAttribute(convolution, "auto_pad");
    return {{shape.begin() + 2, shape.end()},
            integers("strides"),
            integers("dilations"),
            integers("pads"),
            autoPad ? autoPad->s() : ""};
}

/// Those that depend on what the inputs hold, and not only on their shapes.
std::set<std::string> varyingValuesOf(const GraphProto& root)
{
    std::set<std::string> varying;
    const auto addInputs = [&](const GraphProto& graph) {
        for (const auto& input : graph.input())
            varying.insert(input.name());
        for (const TensorProto& tensor : graph.initializer())
            varying.erase(tensor.name());
    };
    addInputs(root);
    forEachNode(root, [&](const NodeProto& node) {
        const std::vector<const GraphProto*> bodies = bodiesOf(node);
        for (const GraphProto* body : bodies)
            addInputs(*body);
        const bool readsOne =
            std::ranges::any_of(node.input(), [&](const std::string& name) { return varying.contains(name); });
        if (!bodies.empty() || (readsOne && !isOp(node, "Shape") && !isOp(node, "Size")))
            varying.insert(node.output().begin(), node.output().end());
    });
    return varying;
}

/// Nodes that only move values need no watching, and may move strings or sequences.
std::set<std::string> watchedIn(const GraphProto& graph, const std::set<std::string>& varying)
{
    static const std::set<std::string_view> layers{"MatMul",        "Gemm",        "Conv",
                                                   "ConvTranspose", "MatMulNBits", "DynamicQuantizeMatMul"};
    static const std::set<std::string_view> arithmetic{"Add",       "Sub",   "Mul",  "Div",       "Relu",
                                                       "LeakyRelu", "PRelu", "Clip", "HardSwish", "Gelu"};
    std::set<std::string> watched;
    for (const NodeProto& node : graph.node()) {
        const bool isLayer = layers.contains(node.op_type());
        if (isLayer || node.op_type() == "DynamicQuantizeLinear")
            watched.insert({inputOf(node, 0), inputOf(node, 1)});
        if ((isLayer || arithmetic.contains(node.op_type())) && node.output_size() == 1)
            watched.insert(node.output(0));
    }
    std::erase_if(watched, [&](const std::string& name) { return name.empty() || !varying.contains(name); });
    return watched;
}

void declareFloats(::onnx::ValueInfoProto& info, const std::string& name)
{
    info.set_name(name);
    info.mutable_type()->mutable_tensor_type()->set_elem_type(TensorProto::FLOAT);
}

template <typename Field>
void moveLastTo(Field& field, int place)
{
    for (int at = field.size() - 1; at > place; --at)
        field.SwapElements(at, at - 1);
}

} // namespace

Tapper::Tapper(Skeleton& skeleton)
    : m_editor(skeleton)
    , m_holders(1)
{
    findHolders(0);
}

void Tapper::findHolders(size_t graph)
{
    for (NodeProto& node : *m_editor.graph(graph).mutable_node()) {
        for (size_t body = bodiesOf(node).size(); body > 0; --body) {
            m_holders.push_back({graph, &node});
            findHolders(m_holders.size() - 1);
        }
    }
}

bool Tapper::canLeave(size_t graph) const
{
    if (graph == 0 || graph >= m_holders.size())
        return graph == 0;
    const auto& [outer, node] = m_holders[graph];
    return (isOp(*node, "If") || isOp(*node, "Loop") || isOp(*node, "Scan")) && canLeave(outer);
}

std::string Tapper::add(size_t graph, const std::string& op, std::initializer_list<std::string> inputs)
{
    Nodes nodes;
    // The number spares freshName() a search among all the names so far.
    std::string output = m_editor.freshName("tierscope/tap" + std::to_string(m_addedNodes++));
    NodeProto& node = m_editor.addNode(nodes, op, inputs, output);
    if (op == "Cast" || op == "Concat")
        addIntAttribute(node, op == "Cast" ? "to" : "axis", op == "Cast" ? TensorProto::FLOAT : 0);
    GraphEditor::putNodes(m_editor.graph(graph), nodes);
    return output;
}

std::string Tapper::flattened(size_t graph, const std::string& value)
{
    return add(graph, "Reshape", {value, m_editor.sharedIntegers(graph, {-1})});
}

std::string Tapper::described(size_t graph, const std::string& value)
{
    const std::string sizes = add(graph, "Shape", {value});
    const std::string header = add(graph, "Cast", {add(graph, "Concat", {add(graph, "Shape", {sizes}), sizes})});
    return add(graph, "Concat", {header, flattened(graph, add(graph, "Cast", {value}))});
}

/// A Loop's own scan outputs must have one size in every round, so the values pile up in a variable that it carries.
void Tapper::carry(size_t graph, const std::string& value, const std::string& result)
{
    NodeProto& loop = *m_holders[graph].node;
    GraphProto& body = m_editor.graph(graph);
    while (loop.input_size() < 2)
        loop.add_input("");
    const int carried = loop.input_size() - 2;
    const std::string pile = m_editor.freshName(value + "/pile");
    loop.add_input(m_editor.sharedFloats(graph, "nothing", {0}, {}));
    declareFloats(*body.add_input(), pile);
    declareFloats(*body.add_output(), add(graph, "Concat", {pile, value}));
    moveLastTo(*body.mutable_output(), 1 + carried);
    loop.add_output(result);
    moveLastTo(*loop.mutable_output(), carried);
}

std::string Tapper::leadOut(size_t graph, const std::string& value)
{
    const auto [outer, node] = m_holders[graph];
    std::string result = m_editor.freshName(value + "/out");
    if (isOp(*node, "Loop")) {
        carry(graph, value, result);
        return result;
    }
    node->add_output(result);
    for (size_t body = 0; body < m_holders.size(); ++body) {
        if (m_holders[body].node == node)
            declareFloats(*m_editor.graph(body).add_output(),
                          body == graph ? value
                                        : add(body, "Identity", {m_editor.sharedFloats(body, "nothing", {0}, {})}));
    }
    for (AttributeProto& attribute : *node->mutable_attribute()) {
        if (attribute.name().starts_with("scan_output_"))
            attribute.add_ints(0);
    }
    return isOp(*node, "Scan") ? flattened(outer, result) : result;
}

std::string Tapper::leadToOutput(size_t graph, std::string value)
{
    for (size_t within = graph; within != 0; within = m_holders[within].graph)
        value = leadOut(within, value);
    declareFloats(*m_editor.graph(0).add_output(), value);
    return value;
}

std::vector<Gauge> Tapper::gauge(const std::string& keyPrefix)
{
    std::vector<std::set<std::string>> watched;
    watched.reserve(m_holders.size());
    const std::set<std::string> varying = varyingValuesOf(m_editor.graph(0));
    for (size_t graph = 0; graph < m_holders.size(); ++graph)
        watched.push_back(canLeave(graph) ? watchedIn(m_editor.graph(graph), varying) : std::set<std::string>());
    std::vector<Gauge> gauges;
    for (size_t graph = 0; graph < watched.size(); ++graph) {
        if (watched[graph].empty())
            continue;
        Gauge& gauge = gauges.emplace_back();
        std::vector<std::string> ends;
        for (const std::string& value : watched[graph]) {
            const std::string flat = flattened(graph, add(graph, "Cast", {value}));
            ends.insert(ends.end(), {add(graph, "ReduceMin", {flat}), add(graph, "ReduceMax", {flat})});
            gauge.values.push_back(keyPrefix + value);
        }
        const std::string all = add(graph, "Concat", {});
        m_editor.graph(graph).mutable_node()->rbegin()->mutable_input()->Add(ends.begin(), ends.end());
        gauge.output = leadToOutput(graph, all);
    }
    return gauges;
}

void Tapper::borrowDequantisers(GraphEditor& unpacked)
{
    for (size_t graph = 0; graph < m_holders.size(); ++graph) {
        for (const NodeProto& node : unpacked.graph(graph).node()) {
            if (isOp(node, "DequantizeLinear") && !m_editor.hasName(node.output(0))
                && m_editor.hasName(node.input(0))) {
                m_editor.freshName(node.output(0));
                *m_editor.graph(graph).add_node() = node;
            }
        }
    }
}

void Tapper::tap(size_t graph, const NodeProto& layer, size_t tensor, const Shape& shape)
{
    const std::string& input = inputOf(layer, 0);
    const bool isConvolution = isOp(layer, "Conv") && shape.size() > 2;
    if ((!isConvolution && !isOp(layer, "MatMul") && !isOp(layer, "Gemm")) || !canLeave(graph)
        || !m_editor.hasName(input))
        return;
    const auto window = isConvolution ? std::optional(windowOf(layer, shape)) : std::nullopt;
    for (auto [known, end] = m_byValue.equal_range({graph, input}); known != end; ++known) {
        if (Tap& same = m_taps[known->second]; same.window == window)
            return same.tensors.push_back(tensor);
    }
    const std::string value = leadToOutput(graph, described(graph, input));
    m_byValue.emplace(std::pair(graph, input), m_taps.size());
    m_taps.push_back({value, {tensor}, window});
}

std::vector<Tap> Tapper::finish()
{
    m_editor.applyEdits();
    return std::move(m_taps);
}

} // namespace tierscope::onnx
