#include "base/bytes.h"
#include "onnx/file/element_types.h"
#include "onnx/packed/packed_weights.h"
#include "onnx/rewrite/graph_editor.h"
#include "onnx/weights/naming.h"

namespace tierscope::onnx {
namespace {

class Unpacker {
public:
    Unpacker(GraphEditor& editor, const PackedWeight& weight)
        : m_editor(editor)
        , m_weight(weight)
        , m_main(weight.main())
        , m_codes(m_main.parts.front().place)
        , m_name(withoutQuantiserSuffix(weight.name))
    {
    }

    std::string unpack()
    {
        // The weight gets back the name that it had before it was quantised, if that is free or is its own already.
        const auto holder = std::ranges::find_if(m_weight.ends, [&](const FoldedValue& end) { return holdsName(end); });
        if (holder == m_weight.ends.end())
            m_name = m_editor.hasName(m_name) ? m_weight.name : m_editor.freshName(m_name);
        m_editor.remove(m_codes);
        m_editor.skeleton().attach(
            m_editor.addInitializer(m_codes.position.graph, m_name, m_main.elementType, m_main.values.shape()),
            {Padding{m_main.values.size() * elementBits(m_main.elementType) / 8}});
        for (auto end = m_weight.ends.begin(); end != m_weight.ends.end(); ++end) {
            for (const Part& part : std::span(end->parts).subspan(1))
                m_editor.allowRemoval(part.place);
            if (end == holder)
                m_editor.nodesReplacing(end->nodes.back());
            else
                replace(*end);
            for (const Position position : std::span(end->nodes).first(end->nodes.size() - 1))
                m_editor.allowRemoval(m_editor.node(position));
        }
        return m_name;
    }

private:
    bool holdsName(const FoldedValue& end) const
    {
        const auto& outputs = m_editor.graph(end.nodes.back().graph).output();
        return end.isWhole() && !end.product && end.elementType == m_main.elementType
            && end.nodes.back().graph == m_codes.position.graph && m_editor.node(end.nodes.back()).output(0) == m_name
            && std::ranges::none_of(outputs, [&](const auto& output) { return output.name() == m_name; });
    }

    void replace(const FoldedValue& end)
    {
        NodeProto& original = m_editor.node(end.nodes.back());
        const bool stays = end.product && !end.product->whyIrreplaceable.empty();
        Nodes& nodes =
            stays ? m_editor.nodesAtStart(end.nodes.back().graph) : m_editor.nodesReplacing(end.nodes.back());
        const auto fresh = [&] { return m_editor.freshName(m_name + "_plain"); };
        std::string value = m_name;
        if (end.isFlipped || (end.isWhole() && !end.product))
            m_editor.addAlias(nodes, m_name, end.isFlipped, value = fresh());
        if (!end.indices.empty())
            value = m_editor.addNode(nodes, "Gather", {value, end.indices}, fresh()).output(0);
        if (end.elementType != m_main.elementType)
            value = m_editor.addCast(nodes, value, end.elementType, fresh()).output(0);
        if (end.product) {
            NodeProto& plain = *nodes.emplace_back(std::make_unique<NodeProto>(end.product->plain));
            plain.add_input(value);
            plain.add_output(fresh());
            if (!end.product->bias.empty() && plain.op_type() == "Conv")
                plain.add_input(end.product->bias);
            else if (!end.product->bias.empty())
                m_editor.addNode(nodes, "Add", {plain.output(0), end.product->bias}, fresh());
            for (const int input : end.product->partInputs) {
                if (input < original.input_size())
                    original.set_input(input, "");
            }
        }
        if (!stays)
            nodes.back()->set_output(0, original.output(0));
    }

    GraphEditor& m_editor;
    const PackedWeight& m_weight;
    const FoldedValue& m_main;
    ConstantPlace m_codes;
    std::string m_name;
};

} // namespace

std::vector<std::string> unpackWeights(Skeleton& skeleton, const std::vector<const PackedWeight*>& weights)
{
    std::vector<std::string> names;
    if (weights.empty())
        return names;
    GraphEditor editor(skeleton);
    names.reserve(weights.size());
    for (const PackedWeight* weight : weights)
        names.push_back(Unpacker(editor, *weight).unpack());
    editor.applyEdits();
    editor.finish();
    return names;
}

} // namespace tierscope::onnx
