#include "onnx/rewrite/static_activations.h"

#include <fmt/format.h>

namespace tierscope::onnx {
namespace {

/// The names of a scale and a zero point.
using Scaling = std::pair<std::string, std::string>;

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
            const bool isLayer = m_weights.contains(inputOf(node, 1));
            const std::optional<Scaling> result = scalingOfResult(node, isLayer);
            if (isLayer)
                node.set_input(0, rounded(node.input(0)));
            m_nodes.push_back(std::move(owned));
            if (result) {
                const std::string name = node.output(0);
                node.set_output(0, m_editor.freshName(name + "_exact"));
                addPair(node.output(0), *result, name);
                m_rounded[name] = *result;
            }
        }
        GraphEditor::putNodes(m_editor.graph(m_graph), m_nodes);
    }

private:
    Scaling addScaling(const SeenRange& range, bool keepsOutliers)
    {
        // A convolutional network loses less by clipping its rarest peaks than by making room for them.
        const float share = keepsOutliers ? 1 : getenv("SHARE") ? std::stof(getenv("SHARE")) : 0.25F;
        const float low = std::min(std::lerp(range.usualLow, range.lowest, share), 0.0F);
        const float high = std::max(std::lerp(range.usualHigh, range.highest, share), 0.0F);
        const float scale = std::max(m_isSymmetric ? std::max(-low, high) / 127 : (high - low) / 255, 1e-12F);
        const auto zero = static_cast<uint8_t>(m_isSymmetric ? 0 : std::clamp(std::lround(-low / scale), 0L, 255L));
        const std::string name = m_editor.freshName(fmt::format("tierscope/a{}.{}", m_graph, m_scalings++));
        Scaling scaling{name, m_editor.freshName(name + "z")};
        m_editor.addInitializer(m_graph, name, TensorProto::FLOAT, {}).set_raw_data(&scale, sizeof scale);
        m_editor.addInitializer(m_graph, scaling.second, m_isSymmetric ? TensorProto::INT8 : TensorProto::UINT8, {})
            .set_raw_data(&zero, 1);
        return scaling;
    }

    void addPair(const std::string& value, const Scaling& scaling, const std::string& result)
    {
        const auto& [scale, zero] = scaling;
        const std::string codes = m_editor.freshName(scale + "q");
        m_editor.addNode(m_nodes, "QuantizeLinear", {value, scale, zero}, codes);
        m_editor.addNode(m_nodes, "DequantizeLinear", {codes, scale, zero}, result);
    }

    std::string rounded(const std::string& value)
    {
        const SeenRange* range = m_seen.find(value);
        if (!range || m_rounded.contains(value))
            return value;
        std::string& copy = m_roundedCopies[value];
        if (copy.empty()) {
            const auto isConvolution = [](const NodeProto* reader) { return isOp(*reader, "Conv"); };
            const Scaling scaling = addScaling(*range, std::ranges::none_of(m_readers[value], isConvolution));
            addPair(value, scaling, copy = m_editor.freshName(scaling.first + "d"));
        }
        return copy;
    }

    std::optional<Scaling> scalingOfResult(const NodeProto& node, bool isLayer)
    {
        if (node.output_size() != 1 || m_results.contains(node.output(0)))
            return std::nullopt;
        const std::string& input = inputOf(node, 0);
        if (const auto waiting = m_beforeClamp.find(input); waiting != m_beforeClamp.end())
            return waiting->second;
        if (isOp(node, "MaxPool") && m_rounded.contains(input))
            return m_rounded[input];
        const bool addsRounded = isOp(node, "Add") && m_rounded.contains(input) && m_rounded.contains(inputOf(node, 1));
        if (!addsRounded && !(isLayer && isOp(node, "Conv")))
            return std::nullopt;
        const std::vector<const NodeProto*>& readers = m_readers[node.output(0)];
        const bool isClamped = readers.size() == 1 && isClamp(*readers.front())
            && inputOf(*readers.front(), 0) == node.output(0) && !m_results.contains(readers.front()->output(0));
        const SeenRange* range = m_seen.find((isClamped ? *readers.front() : node).output(0));
        if (!range)
            return std::nullopt;
        const Scaling scaling = addScaling(*range, false);
        if (!isClamped)
            return scaling;
        // Unsigned codes do the clamping, and a runtime drops the node. Signed ones need it, between two roundings.
        m_beforeClamp[node.output(0)] = scaling;
        return m_isSymmetric ? std::optional(scaling) : std::nullopt;
    }

    GraphEditor& m_editor;
    size_t m_graph;
    const NameSet& m_weights;
    const SeenValues& m_seen;
    bool m_isSymmetric;
    NameSet m_results;
    std::unordered_map<std::string, std::vector<const NodeProto*>> m_readers;
    Nodes m_nodes;
    /// The values that all their readers get rounded.
    std::unordered_map<std::string, Scaling> m_rounded;
    std::unordered_map<std::string, std::string> m_roundedCopies;
    std::unordered_map<std::string, Scaling> m_beforeClamp;
    size_t m_scalings = 0;
};

} // namespace

void addStaticActivations(GraphEditor& editor, const NameSet& weights, const SeenValues& seen, bool isSymmetric)
{
    for (size_t graph = 0; graph < editor.graphCount() && !weights.empty(); ++graph)
        ActivationRounder(editor, graph, weights, seen, isSymmetric).run();
}

} // namespace tierscope::onnx
