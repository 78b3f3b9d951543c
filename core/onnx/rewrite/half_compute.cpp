#include "onnx/rewrite/half_compute.h"

#include "base/bytes.h"
#include "onnx/file/scope.h"
#include "tiers/minifloat.h"

#include <cmath>

namespace tierscope::onnx {
namespace {

struct HalfRule {
    enum class Kind : uint8_t {
        /// Worth narrowing fp32 operands for.
        Heavy,
        Light,
        /// Reads only the shape, so either form of its input will do.
        ShapeOnly
    };

    Kind kind;
    /// A bit for each input that has the node's float type.
    uint32_t inputs;

    bool covers(int input) const { return (inputs >> std::min(input, 31) & 1) != 0; }
};

const HalfRule* halfRuleFor(const NodeProto& node)
{
    static const std::map<std::string, HalfRule, std::less<>> rules = [] {
        using enum HalfRule::Kind;
        std::map<std::string, HalfRule, std::less<>> all{
            {"Where", {Light, 0b110}}, {"Shape", {ShapeOnly, 1}}, {"Size", {ShapeOnly, 1}}};
        for (const char* op : {"MatMul", "Gemm", "Conv", "ConvTranspose"})
            all[op] = {Heavy, ~0U};
        for (const char* op : {"Add", "Sub", "Mul", "Div", "Neg", "Abs", "Relu", "LeakyRelu", "PRelu", "Clip",
                               "Sigmoid", "HardSigmoid", "HardSwish", "Tanh", "Erf", "Gelu", "Concat", "Identity"})
            all[op] = {Light, ~0U};
        for (const char* op : {"Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten", "Slice", "Split", "Gather",
                               "Expand", "Tile", "MaxPool"})
            all[op] = {Light, 1};
        return all;
    }();
    static constexpr HalfRule packedProduct{HalfRule::Kind::Heavy, 0b101};
    if (node.op_type() == "MatMulNBits" && node.domain() == kMicrosoftDomain && node.input_size() <= 4)
        return &packedProduct;
    const bool isSquare = node.op_type() == "Mul" && node.input_size() == 2 && node.input(0) == node.input(1);
    const bool givesIndices = node.op_type() == "MaxPool" && node.output_size() > 1;
    const auto found = isStandard(node) && !isSquare && !givesIndices ? rules.find(node.op_type()) : rules.end();
    return found == rules.end() ? nullptr : &found->second;
}

/// A few numbers that fp16 holds to its full precision: not a mask's -3e38, nor an epsilon.
bool isHarmlessConstant(const TensorProto& tensor)
{
    constexpr size_t mostValues = 8;
    if (tensor.data_type() != TensorProto::FLOAT || tensor.raw_data().size() > mostValues * sizeof(float))
        return false;
    std::vector<float> values(tensor.float_data().begin(), tensor.float_data().end());
    for (size_t at = 0; at + sizeof(float) <= tensor.raw_data().size(); at += sizeof(float))
        values.push_back(loadValue<float>(&tensor.raw_data()[at]));
    return !values.empty() && values.size() <= mostValues && std::ranges::all_of(values, [](float value) {
        return value == 0 || (std::abs(value) >= 0x1p-14F && std::abs(value) <= kLargestHalf);
    });
}

class HalfConverter {
public:
    HalfConverter(GraphEditor& editor, const NameSet& beyondHalf)
        : m_editor(editor)
        , m_beyondHalf(beyondHalf)
    {
    }

    struct Value {
        bool isConstant = false;
        bool isHarmless = false;
        /// The fp16 value that this fp32 one was widened from.
        std::string half;
        /// An initializer's element type.
        int storedType = TensorProto::UNDEFINED;
    };

    void convert(GraphProto& graph, const Scope<Value>* outer)
    {
        Scope<Value> values(outer);
        for (const auto& input : graph.input())
            values.set(input.name(), {});
        for (const TensorProto& tensor : graph.initializer())
            values.set(tensor.name(), {true, isHarmlessConstant(tensor), "", tensor.data_type()});
        std::unordered_map<std::string, std::string> narrowed;
        Nodes nodes;
        for (auto& owned : GraphEditor::takeNodes(graph)) {
            NodeProto& node = *owned;
            for (GraphProto* body : bodiesOf(node))
                convert(*body, &values);
            const bool isConstant = std::ranges::all_of(node.input(),
                                                        [&](const std::string& name) {
                                                            return name.empty() || valueOf(values, name).isConstant;
                                                        })
                && bodiesOf(node).empty();
            const HalfRule* rule = halfRuleFor(node);
            const bool converts = rule && staysInRange(node) && shouldConvert(node, *rule, values);
            if (converts)
                narrowInputs(node, *rule, values, narrowed, nodes);
            const bool widens = m_editor.isWidening(node) || widensStoredHalves(node, values);
            if (widens)
                m_editor.allowRemoval(node);
            nodes.push_back(std::move(owned));
            for (std::string& output : *node.mutable_output()) {
                const std::string name = output;
                const TensorProto* constant = constantValue(node);
                Value value{isConstant, constant && isHarmlessConstant(*constant), widens ? node.input(0) : ""};
                if (converts && rule->kind != HalfRule::Kind::ShapeOnly && !name.empty()) {
                    // The fp32 value lives on under its name, and is swept away if nothing reads it.
                    output = value.half = m_editor.freshName(name + "_fp16");
                    m_editor.addWidening(nodes, output, name);
                }
                values.set(name, value);
            }
        }
        GraphEditor::putNodes(graph, nodes);
    }

private:
    static const Value& valueOf(const Scope<Value>& values, const std::string& name)
    {
        static const Value unknown;
        const Value* value = values.find(name);
        return value ? *value : unknown;
    }

    bool staysInRange(const NodeProto& node) const
    {
        const auto isBeyond = [&](const std::string& name) { return m_beyondHalf.contains(name); };
        return std::ranges::none_of(node.input(), isBeyond) && std::ranges::none_of(node.output(), isBeyond);
    }

    /// As in a model that was exported for fp32 compute before.
    static bool widensStoredHalves(const NodeProto& node, const Scope<Value>& values)
    {
        return isOp(node, "Cast") && intAttribute(node, "to", 0) == TensorProto::FLOAT
            && valueOf(values, inputOf(node, 0)).storedType == TensorProto::FLOAT16;
    }

    static bool shouldConvert(const NodeProto& node, const HalfRule& rule, const Scope<Value>& values)
    {
        if (node.op_type() == "MatMulNBits")
            return !valueOf(values, inputOf(node, 2)).half.empty() && intAttribute(node, "bits", 4) == 4
                && (inputOf(node, 3).empty() || valueOf(values, node.input(3)).storedType == TensorProto::UINT8);
        bool hasHalf = false;
        for (int input = 0; input < node.input_size(); ++input) {
            if (!rule.covers(input) || node.input(input).empty())
                continue;
            const Value& value = valueOf(values, node.input(input));
            // A constant that is still fp32 was kept so on purpose.
            const bool mayNarrow = value.isHarmless || (rule.kind == HalfRule::Kind::Heavy && !value.isConstant);
            if (value.half.empty() && !mayNarrow)
                return false;
            hasHalf |= !value.half.empty();
        }
        return hasHalf;
    }

    void narrowInputs(NodeProto& node, const HalfRule& rule, const Scope<Value>& values,
                      std::unordered_map<std::string, std::string>& narrowed, Nodes& nodes)
    {
        for (int input = 0; input < node.input_size(); ++input) {
            const std::string name = node.input(input);
            if (!rule.covers(input) || name.empty())
                continue;
            std::string half = valueOf(values, name).half;
            if (half.empty() && !narrowed.contains(name))
                m_editor.addCast(nodes, name, TensorProto::FLOAT16,
                                 narrowed[name] = m_editor.freshName(name + "_fp16"));
            node.set_input(input, half.empty() ? narrowed[name] : half);
        }
    }

    GraphEditor& m_editor;
    const NameSet& m_beyondHalf;
};

} // namespace

void convertToHalfCompute(GraphEditor& editor, const NameSet& beyondHalf)
{
    for (size_t root = 0; root < editor.skeleton().rootCount(); ++root)
        HalfConverter(editor, beyondHalf).convert(editor.skeleton().root(root), nullptr);
}

} // namespace tierscope::onnx
