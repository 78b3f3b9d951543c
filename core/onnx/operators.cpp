#include "onnx/operators.h"

#include "base/text.h"
#include "onnx/file/scope.h"
#include "onnx/weights/value_flow.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tierscope::onnx {

namespace {

std::string declaredShape(const ::onnx::ValueInfoProto& info)
{
    std::vector<std::string> axes;
    for (const auto& axis : info.type().tensor_type().shape().dim()) {
        const bool isNamed =
            !axis.dim_param().empty() && !axis.dim_param().starts_with("unk__") && axis.dim_param().size() <= 24;
        axes.push_back(axis.has_dim_value() ? std::to_string(axis.dim_value())
                           : isNamed        ? printable(axis.dim_param())
                                            : "?");
    }
    return fmt::format("{}", fmt::join(axes, " × "));
}

class OperatorWalker {
public:
    OperatorWalker(const GraphFile& file, const std::vector<Tensor>& tensors, OperatorGraph& graph)
        : m_tensors(tensors)
        , m_graph(graph)
    {
        for (size_t index = file.firstTensor(); index < file.firstTensor() + file.tensorCount(); ++index) {
            const Weight& weight = file.weight(index);
            if (const PackedWeight* packed = file.packed(index))
                m_packed[packed->main().parts.front().place] = index;
            else
                m_plain[{weight.place.position.graph, weight.name}] = index;
        }
    }

    /// Returns the values of its outputs.
    std::vector<size_t> walk(const GraphProto& graph, const Scope<size_t>* outer)
    {
        const size_t number = m_graphs++;
        Scope<size_t> scope(outer);
        std::unordered_map<std::string_view, std::string> shapes;
        for (const auto* infos : {&graph.input(), &graph.value_info(), &graph.output()}) {
            for (const auto& info : *infos)
                shapes[info.name()] = declaredShape(info);
        }
        const auto define = [&](const std::string& name, OperatorGraph::Value value) {
            value.name = printable(name);
            if (const auto declared = shapes.find(name); declared != shapes.end() && value.shape.empty())
                value.shape = declared->second;
            if (value.tensor)
                value.shape = formatShape(m_tensors[*value.tensor].shape);
            m_graph.values.push_back(std::move(value));
            scope.set(name, m_graph.values.size() - 1);
            return m_graph.values.size() - 1;
        };
        for (const auto& input : graph.input())
            define(input.name(), {});
        for (int index = 0; index < graph.initializer_size(); ++index) {
            const std::string& name = graph.initializer(index).name();
            define(name, {.tensor = tensorAt({{number, index}}, name), .isConstant = true});
        }
        for (int index = 0; index < graph.node_size(); ++index) {
            const NodeProto& node = graph.node(index);
            OperatorGraph::Node shown{printable(node.op_type()), printable(node.name()),
                                      valuesNamed(node.input(), scope)};
            const bool isConstant = bodiesOf(node).empty() && !node.op_type().starts_with("Random")
                && std::ranges::all_of(shown.inputs, [&](size_t value) { return m_graph.values[value].isConstant; });
            for (const GraphProto* body : bodiesOf(node))
                std::ranges::copy(walk(*body, &scope), std::back_inserter(shown.inputs));
            for (const std::string& name : node.output()) {
                if (name.empty())
                    continue;
                const std::optional<size_t> own = tensorAt({{number, index}, true}, name);
                shown.outputs.push_back(
                    isConstant ? define(name, {.tensor = own ? own : largestTensorIn(shown.inputs), .isConstant = true})
                               : define(name, {.producer = m_graph.nodes.size()}));
            }
            if (isConstant)
                keepSources(shown);
            else
                add(node, std::move(shown));
        }
        std::vector<std::string> results;
        for (const auto& output : graph.output())
            results.push_back(output.name());
        return valuesNamed(results, scope);
    }

private:
    template <typename Names>
    static std::vector<size_t> valuesNamed(const Names& names, const Scope<size_t>& scope)
    {
        std::vector<size_t> values;
        for (const std::string& name : names) {
            if (const size_t* value = scope.find(name))
                values.push_back(*value);
        }
        return values;
    }

    std::optional<size_t> tensorAt(const ConstantPlace& place, const std::string& name) const
    {
        if (const auto packed = m_packed.find(place); packed != m_packed.end())
            return packed->second;
        const auto plain = m_plain.find({place.position.graph, name});
        return plain == m_plain.end() ? std::nullopt : std::optional(plain->second);
    }

    std::optional<size_t> largestTensorIn(const std::vector<size_t>& values) const
    {
        std::optional<size_t> largest;
        for (const size_t value : values) {
            const std::optional<size_t> tensor = m_graph.values[value].tensor;
            if (tensor && (!largest || m_tensors[*tensor].weights() > m_tensors[*largest].weights()))
                largest = tensor;
        }
        return largest;
    }

    std::vector<size_t> tensorsBehind(size_t value) const
    {
        if (const auto found = m_sources.find(value); found != m_sources.end())
            return found->second;
        const std::optional<size_t> tensor = m_graph.values[value].tensor;
        return tensor ? std::vector{*tensor} : std::vector<size_t>();
    }

    /// Whatever reads a constant that was put together from several tensors reads them all.
    void keepSources(const OperatorGraph::Node& folded)
    {
        constexpr size_t most = 64;
        std::vector<size_t> sources;
        for (const size_t input : folded.inputs)
            std::ranges::copy(tensorsBehind(input), std::back_inserter(sources));
        sources.resize(std::min(sources.size(), most));
        for (const size_t output : sources.empty() ? std::vector<size_t>() : folded.outputs)
            m_sources[output] = sources;
    }

    void add(const NodeProto& node, OperatorGraph::Node shown)
    {
        const size_t number = m_graph.nodes.size();
        const auto note = [number](std::vector<size_t>& readers) {
            if (readers.empty() || readers.back() != number)
                readers.push_back(number);
        };
        for (const size_t input : shown.inputs) {
            note(m_graph.values[input].readers);
            for (const size_t tensor : tensorsBehind(input))
                note(m_graph.readers[tensor]);
        }
        if (!shown.inputs.empty() && !shown.outputs.empty())
            deriveShapes(node, shown);
        m_graph.nodes.push_back(std::move(shown));
    }

    /// libonnx's own inference stops at operator set 17, and trusts the file.
    void deriveShapes(const NodeProto& node, const OperatorGraph::Node& shown)
    {
        const auto fill = [&](size_t value, const std::string& shape) {
            if (m_graph.values[value].shape.empty())
                m_graph.values[value].shape = shape;
        };
        const size_t result = shown.outputs.front();
        const OperatorGraph::Value& first = m_graph.values[shown.inputs.front()];
        const std::optional<size_t> second =
            shown.inputs.size() > 1 ? m_graph.values[shown.inputs[1]].tensor : std::nullopt;
        const Tensor* weight = second ? &m_tensors[*second] : nullptr;
        if (weight && weight->shape.size() == 2 && (node.op_type().starts_with("MatMul") || isOp(node, "Gemm"))) {
            fill(shown.inputs.front(), fmt::format("… × {}", weight->extents.columns));
            fill(result, fmt::format("… × {}", weight->extents.rows));
        } else if (weight && weight->shape.size() > 2 && isOp(node, "Conv")) {
            fill(shown.inputs.front(),
                 fmt::format("? × {} × …", weight->shape[1] * static_cast<uint64_t>(intAttribute(node, "group", 1))));
            fill(result, fmt::format("? × {} × …", weight->shape[0]));
        } else if (first.tensor && m_tensors[*first.tensor].shape.size() == 2 && isOp(node, "Gather")
                   && intAttribute(node, "axis", 0) == 0) {
            fill(result, fmt::format("… × {}", m_tensors[*first.tensor].shape[1]));
        } else if (!first.isConstant
                   && isAnyOp(node,
                              {"Relu", "LeakyRelu", "Gelu", "Erf", "Tanh", "Sigmoid", "Softmax", "Cast", "Identity",
                               "Clip", "LayerNormalization", "BatchNormalization", "InstanceNormalization"})) {
            fill(result, first.shape);
        } else if (isAnyOp(node, {"Add", "Sub", "Mul", "Div"})) {
            // Broadcasting leaves an axis that is longer than 1 as it is.
            for (const size_t input : shown.inputs) {
                if (const std::string& shape = m_graph.values[input].shape;
                    shape.starts_with("…") && !shape.ends_with(" 1"))
                    fill(result, shape);
            }
        }
    }

    const std::vector<Tensor>& m_tensors;
    OperatorGraph& m_graph;
    std::map<ConstantPlace, size_t> m_packed;
    std::map<std::pair<size_t, std::string>, size_t> m_plain;
    /// The tensors that each derived constant is made from.
    std::unordered_map<size_t, std::vector<size_t>> m_sources;
    size_t m_graphs = 0;
};

} // namespace

void addOperators(const GraphFile& file, const std::vector<Tensor>& tensors, OperatorGraph& graph)
{
    OperatorWalker walker(file, tensors, graph);
    for (size_t root = 0; root < file.skeleton().rootCount(); ++root)
        walker.walk(file.skeleton().root(root), nullptr);
}

} // namespace tierscope::onnx
