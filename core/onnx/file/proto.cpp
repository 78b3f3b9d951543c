#include "onnx/file/proto.h"

namespace tierscope::onnx {
namespace {

using TensorVisitor = std::function<void(TensorProto&)>;

void visitSparse(::onnx::SparseTensorProto& sparse, const TensorVisitor& visit)
{
    if (sparse.has_values())
        visit(*sparse.mutable_values());
    if (sparse.has_indices())
        visit(*sparse.mutable_indices());
}

void visitNode(NodeProto& node, const TensorVisitor& visit)
{
    for (AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_t())
            visit(*attribute.mutable_t());
        for (TensorProto& tensor : *attribute.mutable_tensors())
            visit(tensor);
        if (attribute.has_sparse_tensor())
            visitSparse(*attribute.mutable_sparse_tensor(), visit);
        for (auto& sparse : *attribute.mutable_sparse_tensors())
            visitSparse(sparse, visit);
    }
    for (GraphProto* body : bodiesOf(node))
        forEachTensorProto(*body, visit);
}

bool isStandardDomain(const std::string& domain)
{
    return domain.empty() || domain == "ai.onnx";
}

} // namespace

bool isStandard(const NodeProto& node)
{
    return isStandardDomain(node.domain());
}

bool isOp(const NodeProto& node, std::string_view standardOp)
{
    return node.op_type() == standardOp && isStandard(node) && node.output_size() > 0;
}

bool isMicrosoftOp(const NodeProto& node, std::string_view op)
{
    return node.op_type() == op && node.domain() == kMicrosoftDomain && node.output_size() > 0;
}

const std::string& inputOf(const NodeProto& node, int index)
{
    static const std::string none;
    return index >= 0 && index < node.input_size() ? node.input(index) : none;
}

bool flipsMatrix(const NodeProto& node)
{
    if (!isOp(node, "Transpose"))
        return false;
    const AttributeProto* order = findAttribute(node, "perm");
    return !order || (order->ints_size() == 2 && order->ints(0) == 1);
}

const AttributeProto* findAttribute(const NodeProto& node, std::string_view name)
{
    for (const AttributeProto& attribute : node.attribute()) {
        if (attribute.name() == name)
            return &attribute;
    }
    return nullptr;
}

int64_t intAttribute(const NodeProto& node, std::string_view name, int64_t fallback)
{
    const AttributeProto* attribute = findAttribute(node, name);
    return attribute ? attribute->i() : fallback;
}

float floatAttribute(const NodeProto& node, std::string_view name, float fallback)
{
    const AttributeProto* attribute = findAttribute(node, name);
    return attribute ? attribute->f() : fallback;
}

void addIntAttribute(NodeProto& node, const std::string& name, int64_t value)
{
    AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    attribute.set_type(AttributeProto::INT);
    attribute.set_i(value);
}

void addIntsAttribute(NodeProto& node, const std::string& name, const std::vector<int64_t>& values)
{
    AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    attribute.set_type(AttributeProto::INTS);
    attribute.mutable_ints()->Add(values.begin(), values.end());
}

const TensorProto* constantValue(const NodeProto& node)
{
    const AttributeProto* value = isOp(node, "Constant") ? findAttribute(node, "value") : nullptr;
    return value && value->has_t() ? &value->t() : nullptr;
}

int64_t standardOpset(const OpsetImports& imports)
{
    for (const auto& opset : imports) {
        if (isStandardDomain(opset.domain()))
            return opset.version();
    }
    return 0;
}

std::vector<const GraphProto*> bodiesOf(const NodeProto& node)
{
    std::vector<const GraphProto*> bodies;
    for (const AttributeProto& attribute : node.attribute()) {
        if (attribute.has_g())
            bodies.push_back(&attribute.g());
        for (const GraphProto& graph : attribute.graphs())
            bodies.push_back(&graph);
    }
    return bodies;
}

std::vector<GraphProto*> bodiesOf(NodeProto& node)
{
    std::vector<GraphProto*> bodies;
    for (const GraphProto* body : bodiesOf(std::as_const(node)))
        bodies.push_back(const_cast<GraphProto*>(body));
    return bodies;
}

void forEachNode(const GraphProto& graph, const std::function<void(const NodeProto&)>& visit)
{
    for (const NodeProto& node : graph.node()) {
        visit(node);
        for (const GraphProto* body : bodiesOf(node))
            forEachNode(*body, visit);
    }
}

void forEachTensorProto(GraphProto& graph, const TensorVisitor& visit)
{
    for (TensorProto& tensor : *graph.mutable_initializer())
        visit(tensor);
    for (auto& sparse : *graph.mutable_sparse_initializer())
        visitSparse(sparse, visit);
    for (NodeProto& node : *graph.mutable_node())
        visitNode(node, visit);
}

void forEachTensorProto(ModelProto& model, const TensorVisitor& visit)
{
    forEachTensorProto(*model.mutable_graph(), visit);
    for (auto& function : *model.mutable_functions()) {
        for (NodeProto& node : *function.mutable_node())
            visitNode(node, visit);
    }
}

} // namespace tierscope::onnx
