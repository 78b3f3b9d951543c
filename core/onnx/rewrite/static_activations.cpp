#include "onnx/rewrite/static_activations.h"

#include <fmt/format.h>

namespace tierscope::onnx {
namespace {

struct Scaling {
    float scale = 1;
    uint8_t zeroPoint = 0;
};

bool isClamp(const NodeProto& node)
{
    return isOp(node, "Relu") || isOp(node, "Clip");
}

/// Works on one graph or body.
class ActivationRounder {
public:
    ActivationRounder(GraphEditor& editor, size_t graph, const NameSet& weights, const SeenValues& seen,
                      bool isSymmetric)
        : m_editor(editor)
        , m_graph(graph)
        , m_weights(weights)
        , m_seen(seen)
        , m_isSymmetric(isSymmetric)
    {
        for (const auto& output : editor.graph(graph).output())
            m_results.insert(output.name());
        forEachNode(editor.graph(graph), [&](const NodeProto& node) {
            for (const std::string& input : node.input())
                m_readers[input].push_back(&node);
        });
    }

    void run()
    {
        for (auto& owned : GraphEditor::takeNodes(m_editor.graph(m_graph))) {
            NodeProto& node = *owned;
            const int inputs = integerInputsOf(node);
            const std::optional<Scaling> result = inputs > 0 ? scalingOfResult(node) : std::nullopt;
            for (int input = 0; input < inputs; ++input)
                node.set_input(input, rounded(node.input(input)));
            m_nodes.push_back(std::move(owned));
            if (result)
                settle(node, *result);
            else if (const auto waiting = m_beforeClamp.find(inputOf(node, 0)); waiting != m_beforeClamp.end())
                passClamp(node, waiting->second);
        }
        GraphEditor::putNodes(m_editor.graph(m_graph), m_nodes);
    }

private:
    /// How many of its first inputs the node is to read as codes.
    int integerInputsOf(const NodeProto& node) const
    {
        const auto isScaled = [&](int input) { return m_scalings.contains(inputOf(node, input)); };
        if (m_weights.contains(inputOf(node, 1)) || (isOp(node, "MaxPool") && node.output_size() == 1 && isScaled(0)))
            return 1;
        return isOp(node, "Add") && isScaled(0) && isScaled(1) ? 2 : 0;
    }

    std::optional<Scaling> scalingOf(const std::string& value, bool keepsOutliers) const
    {
        const SeenRange* range = m_seen.find(value);
        if (!range)
            return std::nullopt;
        // A convolutional network loses less by clipping its rarest peaks than by making room for them.
        const float reach = keepsOutliers ? 1 : 0.25F;
        const float low = std::min(std::lerp(range->usualLow, range->lowest, reach), 0.0F);
        const float high = std::max(std::lerp(range->usualHigh, range->highest, reach), 0.0F);
        const float scale = std::max(m_isSymmetric ? std::max(-low, high) / 127 : (high - low) / 255, 1e-12F);
        return Scaling{scale,
                       static_cast<uint8_t>(m_isSymmetric ? 0 : std::clamp(std::lround(-low / scale), 0L, 255L))};
    }

    /// The Relu or Clip that alone reads the value, if there is one.
    const NodeProto* clampOf(const std::string& value)
    {
        const std::vector<const NodeProto*>& readers = m_readers[value];
        const bool isClamped = readers.size() == 1 && isClamp(*readers.front()) && inputOf(*readers.front(), 0) == value
            && !m_results.contains(readers.front()->output(0));
        return isClamped ? readers.front() : nullptr;
    }

    /// Products give floats, as does whatever gives one of the graph's results.
    std::optional<Scaling> scalingOfResult(const NodeProto& node)
    {
        if (isOp(node, "MatMul") || m_results.contains(node.output(0)))
            return std::nullopt;
        if (isOp(node, "MaxPool"))
            return m_scalings.at(node.input(0));
        const NodeProto* clamp = clampOf(node.output(0));
        return scalingOf((clamp ? *clamp : node).output(0), false);
    }

    void addPair(const std::string& value, const Scaling& scaling, const std::string& result)
    {
        const std::string scale = m_editor.freshName(fmt::format("tierscope/a{}.{}", m_graph, m_pairs++));
        const std::string zero = m_editor.freshName(scale + "z");
        const std::string codes = m_editor.freshName(scale + "q");
        m_editor.addInitializer(m_graph, scale, TensorProto::FLOAT, {}).set_raw_data(&scaling.scale, sizeof(float));
        m_editor.addInitializer(m_graph, zero, m_isSymmetric ? TensorProto::INT8 : TensorProto::UINT8, {})
            .set_raw_data(&scaling.zeroPoint, 1);
        m_editor.addNode(m_nodes, "QuantizeLinear", {value, scale, zero}, codes);
        m_editor.addNode(m_nodes, "DequantizeLinear", {codes, scale, zero}, result);
    }

    /// Every reader then gets the rounded value.
    void roundResult(NodeProto& node, const Scaling& scaling)
    {
        const std::string name = node.output(0);
        node.set_output(0, m_editor.freshName(name + "_exact"));
        addPair(node.output(0), scaling, name);
        m_scalings[name] = scaling;
        m_roundedForAll[name] = name;
    }

    /// Unsigned codes do a clamp's work, so the rounding follows it and a runtime drops it. Signed ones leave it a
    /// node of its own, between two roundings.
    void settle(NodeProto& node, const Scaling& scaling)
    {
        const bool isClamped = clampOf(node.output(0)) != nullptr;
        if (isClamped)
            m_beforeClamp[node.output(0)] = scaling;
        if (!isClamped || m_isSymmetric)
            roundResult(node, scaling);
    }

    void passClamp(NodeProto& clamp, const Scaling& scaling)
    {
        if (m_isSymmetric)
            m_scalings[clamp.output(0)] = scaling;
        else
            roundResult(clamp, scaling);
    }

    std::string rounded(const std::string& value)
    {
        if (const auto shared = m_roundedForAll.find(value); shared != m_roundedForAll.end())
            return shared->second;
        const auto isConvolution = [](const NodeProto* reader) { return isOp(*reader, "Conv"); };
        std::optional<Scaling> scaling = m_scalings.contains(value)
            ? m_scalings[value]
            : scalingOf(value, std::ranges::none_of(m_readers[value], isConvolution));
        if (!scaling)
            return value;
        // On x86, ONNX Runtime fuses signed codes only where they have one reader, and it merges equal quantisers.
        scaling->scale *= 1 + 0x1p-22F * static_cast<float>(m_copies[value]++);
        std::string copy = m_editor.freshName(fmt::format("tierscope/a{}.{}d", m_graph, m_pairs));
        addPair(value, *scaling, copy);
        if (!m_isSymmetric)
            m_roundedForAll[value] = copy;
        return copy;
    }

    GraphEditor& m_editor;
    size_t m_graph;
    const NameSet& m_weights;
    const SeenValues& m_seen;
    bool m_isSymmetric;
    NameSet m_results;
    std::unordered_map<std::string, std::vector<const NodeProto*>> m_readers;
    Nodes m_nodes;
    /// Of the values that integer kernels give.
    std::unordered_map<std::string, Scaling> m_scalings;
    std::unordered_map<std::string, Scaling> m_beforeClamp;
    std::unordered_map<std::string, std::string> m_roundedForAll;
    std::unordered_map<std::string, int> m_copies;
    size_t m_pairs = 0;
};

} // namespace

void addStaticActivations(GraphEditor& editor, const NameSet& weights, const SeenValues& seen, bool isSymmetric)
{
    for (size_t graph = 0; graph < editor.graphCount() && !weights.empty(); ++graph)
        ActivationRounder(editor, graph, weights, seen, isSymmetric).run();
}

} // namespace tierscope::onnx
