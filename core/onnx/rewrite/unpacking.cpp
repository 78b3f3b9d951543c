#include "base/bytes.h"
#include "onnx/file/element_types.h"
#include "onnx/packed/packed_weights.h"
#include "onnx/rewrite/graph_editor.h"
#include "onnx/weights/naming.h"

namespace tierscope::onnx {
namespace {

class Unpacker {
public:
    Unpacker(GraphEditor& editor, const PackedWeight& weight, Unpacking purpose)
        : m_editor(editor)
        , m_purpose(purpose)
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

    std::string fresh() { return m_editor.freshName(m_name + "_plain"); }

    std::string floatBias(Nodes& nodes, const PackedProduct& product)
    {
        if (product.bias.empty() || product.biasScales.empty())
            return product.bias;
        if (m_purpose == Unpacking::ToRead)
            return {};
        const std::string unit =
            m_editor.addNode(nodes, "Mul", {product.input.scale, product.biasScales}, fresh()).output(0);
        const std::string count = m_editor.addCast(nodes, product.bias, TensorProto::FLOAT, fresh()).output(0);
        return m_editor.addNode(nodes, "Mul", {count, unit}, fresh()).output(0);
    }

    std::string convert(Nodes& nodes, const char* op, const std::string& value, const PackedProduct::Scaling& scaling)
    {
        return scaling.scale.empty()
            ? value
            : m_editor.addNode(nodes, op, {value, scaling.scale, scaling.zeroPoint}, fresh()).output(0);
    }

    void addProduct(Nodes& nodes, const PackedProduct& product, const std::string& weight, const NodeProto& original)
    {
        const std::string input = convert(nodes, "DequantizeLinear", product.plain.input(0), product.input);
        const std::string bias = floatBias(nodes, product);
        NodeProto& plain = *nodes.emplace_back(std::make_unique<NodeProto>(product.plain));
        plain.set_input(0, input);
        plain.add_input(weight);
        plain.mutable_input()->Add(product.laterInputs.begin(), product.laterInputs.end());
        plain.add_output(fresh());
        for (int output = 1; output < original.output_size(); ++output)
            plain.add_output(original.output(output));
        if (!bias.empty() && plain.op_type() == "MatMul")
            m_editor.addNode(nodes, "Add", {plain.output(0), bias}, fresh());
        else if (!bias.empty())
            plain.add_input(bias);
        convert(nodes, "QuantizeLinear", nodes.back()->output(0), product.output);
    }

    void replace(const FoldedValue& end)
    {
        NodeProto& original = m_editor.node(end.nodes.back());
        const bool stays = end.product && !end.product->whyIrreplaceable.empty();
        Nodes& nodes =
            stays ? m_editor.nodesAtStart(end.nodes.back().graph) : m_editor.nodesReplacing(end.nodes.back());
        std::string value = m_name;
        if (end.isFlipped || (end.isWhole() && !end.product))
            m_editor.addAlias(nodes, m_name, end.isFlipped, value = fresh());
        if (!end.indices.empty())
            value = m_editor.addNode(nodes, "Gather", {value, end.indices}, fresh()).output(0);
        if (end.elementType != m_main.elementType)
            value = m_editor.addCast(nodes, value, end.elementType, fresh()).output(0);
        if (end.product) {
            addProduct(nodes, *end.product, value, stays ? NodeProto() : original);
            for (const int input : end.product->partInputs) {
                if (input < original.input_size())
                    original.set_input(input, "");
            }
        }
        if (!stays)
            nodes.back()->set_output(0, original.output(0));
    }

    GraphEditor& m_editor;
    Unpacking m_purpose;
    const PackedWeight& m_weight;
    const FoldedValue& m_main;
    ConstantPlace m_codes;
    std::string m_name;
};

} // namespace

std::vector<std::string> unpackWeights(Skeleton& skeleton, const std::vector<const PackedWeight*>& weights,
                                       Unpacking purpose)
{
    std::vector<std::string> names;
    if (weights.empty())
        return names;
    GraphEditor editor(skeleton);
    names.reserve(weights.size());
    for (const PackedWeight* weight : weights)
        names.push_back(Unpacker(editor, *weight, purpose).unpack());
    editor.applyEdits();
    editor.finish();
    return names;
}

} // namespace tierscope::onnx
