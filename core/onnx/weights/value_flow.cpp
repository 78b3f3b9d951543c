#include "onnx/weights/value_flow.h"

namespace tierscope::onnx {
namespace {

/// Links each value to the one that is `shift` places further on in the other list.
void linkValues(const std::vector<ValueFlow::Value*>& from, const std::vector<ValueFlow::Value*>& to, int64_t shift = 0)
{
    for (size_t index = 0; index < from.size(); ++index) {
        if (const size_t other = index + static_cast<size_t>(shift); other < to.size() && from[index] && to[other])
            from[index]->links.push_back(to[other]);
    }
}

} // namespace

ValueFlow::ValueFlow(const Skeleton& skeleton)
{
    size_t number = 0;
    for (const auto& function : skeleton.model.functions())
        m_functions.try_emplace({function.domain(), function.name()}, ++number);
    std::vector<Ends> roots;
    roots.reserve(skeleton.rootCount());
    for (size_t root = 0; root < skeleton.rootCount(); ++root)
        roots.push_back(walk(skeleton.root(root), nullptr));
    for (const auto& [node, call] : m_calls) {
        const Ends& function = roots[m_functions.at({node->domain(), node->op_type()})];
        linkValues(call.inputs, function.inputs);
        for (size_t index = 0; index < std::min(call.outputs.size(), function.outputs.size()); ++index)
            linkValues({function.outputs[index]}, {call.outputs[index]});
    }
}

ValueFlow::Ends ValueFlow::walk(const GraphProto& graph, const Scope<Value*>* outer)
{
    Scope<Value*>& scope = m_scopes.emplace_back(outer);
    const auto define = [&](const std::string& name, const TensorProto* constant) {
        Value* value = &m_values.emplace_back(Value{name, constant});
        scope.set(name, value);
        return value;
    };
    const auto lookUp = [&](const std::string& name) {
        Value* const* found = name.empty() ? nullptr : scope.find(name);
        return found ? *found : nullptr;
    };
    Ends ends;
    for (const auto& input : graph.input())
        ends.inputs.push_back(define(input.name(), nullptr));
    for (const TensorProto& tensor : graph.initializer())
        define(tensor.name(), &tensor);
    for (const NodeProto& node : graph.node()) {
        Step& step = m_steps.emplace_back(Step{&node});
        const std::vector<const GraphProto*> bodies = bodiesOf(node);
        const bool isCall = m_functions.contains({node.domain(), node.op_type()});
        Ends own;
        for (int input = 0; input < node.input_size(); ++input) {
            Value* value = own.inputs.emplace_back(lookUp(node.input(input)));
            if (value && bodies.empty() && !isCall)
                value->readers.push_back({&step, input});
        }
        std::vector<Ends> ofBodies;
        ofBodies.reserve(bodies.size());
        for (const GraphProto* body : bodies)
            ofBodies.push_back(walk(*body, &scope));
        for (const std::string& output : node.output())
            own.outputs.push_back(define(output, constantValue(node)));
        for (const Ends& body : ofBodies)
            linkBody(node, own, body);
        step.inputs.assign(own.inputs.begin(), own.inputs.end());
        step.outputs.assign(own.outputs.begin(), own.outputs.end());
        if (isCall)
            m_calls.emplace_back(&node, std::move(own));
    }
    for (const auto& output : graph.output())
        ends.outputs.push_back(lookUp(output.name()));
    return ends;
}

/// A Loop's body also takes the turn's number and gives a condition, and those come first.
void ValueFlow::linkBody(const NodeProto& node, const Ends& ofNode, const Ends& ofBody)
{
    const int64_t extra = isOp(node, "Loop") ? 1 : 0;
    linkValues(ofNode.inputs, ofBody.inputs, std::ssize(ofBody.inputs) - std::ssize(ofNode.inputs));
    linkValues(ofBody.outputs, ofNode.outputs, -extra);
    linkValues(ofBody.outputs, ofBody.inputs, extra);
}

const ValueFlow::Value* ValueFlow::find(size_t graph, const std::string& name) const
{
    Value* const* found = m_scopes[graph].find(name);
    return found ? *found : nullptr;
}

ValueFlow::Values ValueFlow::spread(Values values, const std::function<bool(const Reader&)>& passes, size_t most)
{
    values.erase(nullptr);
    std::deque<const Value*> open(values.begin(), values.end());
    const auto reach = [&](const Value* value) {
        if (values.insert(value).second)
            open.push_back(value);
    };
    for (; !open.empty(); open.pop_front()) {
        std::ranges::for_each(open.front()->links, reach);
        for (const Reader& reader : open.front()->readers) {
            if (most-- == 0)
                return values;
            if (passes(reader))
                std::ranges::for_each(reader.step->outputs, reach);
        }
    }
    return values;
}

bool onlyMovesValues(const ValueFlow::Reader& reader)
{
    const NodeProto& node = *reader.step->node;
    return isOp(node, "Concat")
        || (reader.input == 0
            && isAnyOp(node,
                       {"Identity", "Cast", "CastLike", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten",
                        "Slice", "Split", "Gather", "GatherElements", "GatherND", "Expand", "Tile", "Neg", "Abs"}));
}

bool isAnyOp(const NodeProto& node, std::initializer_list<std::string_view> ops)
{
    return std::ranges::any_of(ops, [&](std::string_view op) { return isOp(node, op); });
}

} // namespace tierscope::onnx
