#include "onnx/packed/packed_weights.h"

#include "onnx/file/element_types.h"
#include "onnx/weights/naming.h"
#include "tiers/codecs/codecs.h"

#include <cmath>
#include <deque>
#include <set>

namespace tierscope::onnx {
namespace {

/// Far more than any decoder has, and few enough that a chain of nodes cannot make reading slow.
constexpr size_t kMostFoldSteps = 48;
/// As for float Constant nodes.
constexpr uint64_t kLeastPackedConstant = 256;

bool holdsNarrowTensor(const GraphProto& graph)
{
    const auto isNarrow = [](const TensorProto& tensor) {
        return elementBits(tensor.data_type()) <= 16 && tensor.data_type() != TensorProto::BOOL;
    };
    return std::ranges::any_of(graph.initializer(), isNarrow)
        || std::ranges::any_of(graph.node(), [&](const NodeProto& node) {
               const TensorProto* value = constantValue(node);
               return (value && isNarrow(*value)) || std::ranges::any_of(bodiesOf(node), [](const GraphProto* body) {
                          return holdsNarrowTensor(*body);
                      });
           });
}

std::set<ConstantPlace> ownPartsOf(const FoldedValue& folded)
{
    std::set<ConstantPlace> places;
    for (const Part& part : folded.parts) {
        if (part.bytes > 0)
            places.insert(part.place);
    }
    return places;
}

/// Whether two ways of decoding the same parts give the same weight, but for rounding to a narrower type. The
/// second may do without zero points that are all zero.
bool givesSameWeight(const FoldedValue& left, const FoldedValue& right)
{
    if (left.values.shape() != right.values.shape() || !std::ranges::includes(ownPartsOf(left), ownPartsOf(right)))
        return false;
    constexpr uint64_t runs = 4;
    std::array<std::array<float, 64>, 2> values{};
    const size_t count = std::min<uint64_t>(values[0].size(), left.values.size());
    for (uint64_t run = 0; run <= runs; ++run) {
        const uint64_t first = (left.values.size() - count) * run / runs;
        left.values.read(first, count, values[0].data(), Access::Sampled);
        right.values.read(first, count, values[1].data(), Access::Sampled);
        if (!std::ranges::equal(values[0], values[1], [](float ours, float theirs) {
                return !(std::abs(ours - theirs) > 0.01F * std::abs(ours) + 1e-7F);
            }))
            return false;
    }
    return true;
}

class PackedFinder {
public:
    explicit PackedFinder(const Skeleton& skeleton)
        : m_skeleton(skeleton)
    {
    }

    std::vector<PackedWeight> find()
    {
        for (size_t root = 0; root < m_skeleton.rootCount(); ++root)
            countReaders(m_skeleton.root(root));
        for (size_t root = 0; root < m_skeleton.rootCount(); ++root)
            walk(m_skeleton.root(root), nullptr);
        for (GraphValue& named : m_values) {
            if (!named.isRead && !named.constant)
                escape(named);
        }
        std::vector<PackedWeight> weights;
        std::set<ConstantPlace> charged;
        for (auto& [codes, ends] : m_ends) {
            // The type that products use is the one to keep, since a lookup's result is cheap to convert.
            std::ranges::stable_partition(ends, [](const FoldedValue& end) { return end.indices.empty(); });
            const FoldedValue& main = ends.front();
            const auto agrees = [&](const FoldedValue& end) { return &end == &main || givesSameWeight(main, end); };
            if (m_readOtherwise.contains(codes) || (codes.isNode && main.values.size() < kLeastPackedConstant)
                || !std::ranges::all_of(ends, agrees))
                continue;
            const auto& [name, stored] = m_constants.at(codes);
            PackedWeight& weight = weights.emplace_back(PackedWeight{name});
            for (const Part& part : main.parts)
                weight.bytes += part.bytes > 0 && charged.insert(part.place).second ? part.bytes : 0;
            if (main.stage == FoldedValue::Stage::Widened)
                weight.halves = {m_skeleton.bytesOf(*stored), floatCodecOf(stored->data_type())};
            weight.expandsAtLoad = std::ranges::any_of(ends, [](const FoldedValue& end) {
                return end.indices.empty() && !end.product && !end.quantisation.isDequantiseNode;
            });
            weight.ends = std::move(ends);
        }
        return weights;
    }

private:
    void countReaders(const GraphProto& graph)
    {
        for (const auto& output : graph.output())
            ++m_readerCounts[output.name()];
        for (const NodeProto& node : graph.node()) {
            for (const std::string& name : node.input())
                ++m_readerCounts[name];
            for (const GraphProto* body : bodiesOf(node))
                countReaders(*body);
        }
    }

    GraphValue* addConstant(GraphValue named, const std::string& name)
    {
        named.folded = foldConstant(m_skeleton, *named.constant, named.place());
        m_constants[named.place()] = {name, named.constant};
        return &m_values.emplace_back(std::move(named));
    }

    void walk(const GraphProto& graph, const Scope<GraphValue*>* outer)
    {
        const size_t number = m_graphs++;
        Scope<GraphValue*> names(outer);
        for (const auto& input : graph.input())
            names.set(input.name(), nullptr);
        for (int index = 0; index < graph.initializer_size(); ++index) {
            const TensorProto& tensor = graph.initializer(index);
            names.set(tensor.name(), addConstant({nullptr, {number, index}, &tensor}, tensor.name()));
        }
        for (int index = 0; index < graph.node_size(); ++index) {
            const NodeProto& node = graph.node(index);
            GraphValue* result = nullptr;
            if (const TensorProto* value = constantValue(node))
                result = addConstant({&node, {number, index}, value}, node.output(0));
            else
                result = &m_values.emplace_back(
                    GraphValue{&node, {number, index}, nullptr, fold(node, {number, index}, names)});
            for (const GraphProto* body : bodiesOf(node))
                walk(*body, &names);
            for (const std::string& output : node.output())
                names.set(output, result);
        }
        for (const auto& output : graph.output()) {
            if (GraphValue* const* named = names.find(output.name()); named && *named)
                escape(**named);
        }
    }

    MaybeFolded fold(const NodeProto& node, Position position, const Scope<GraphValue*>& names)
    {
        const FoldContext context{m_skeleton, names, m_readerCounts};
        std::vector<FoldedValue> results;
        // In a function, an attribute may take its value from the caller.
        if (std::ranges::none_of(node.attribute(), &AttributeProto::has_ref_attr_name)) {
            results = foldQuantisedNode(node, context);
            if (MaybeFolded folded = results.empty() ? foldStandardNode(node, context) : std::nullopt)
                results.push_back(std::move(*folded));
        }
        std::erase_if(results, [&](const FoldedValue& folded) {
            return folded.values.steps() + folded.nodes.size() > kMostFoldSteps
                || (node.output_size() != 1 && !folded.product);
        });
        for (const std::string& name : node.input()) {
            GraphValue* const* found = name.empty() ? nullptr : names.find(name);
            if (!found || !*found)
                continue;
            GraphValue& input = **found;
            input.isRead = true;
            if (std::ranges::none_of(results, [&](const FoldedValue& folded) { return isPartOf(folded, input); }))
                escape(input);
        }
        MaybeFolded result;
        for (FoldedValue& folded : results) {
            folded.nodes.push_back(position);
            if (folded.product)
                addEnd(std::move(folded));
            else
                result = std::move(folded);
        }
        return result;
    }

    static bool isPartOf(const FoldedValue& folded, const GraphValue& input)
    {
        return input.constant ? std::ranges::count(folded.parts, input.place(), &Part::place) > 0
                              : std::ranges::count(folded.nodes, input.position) > 0;
    }

    /// Something other than a decoding node reads the value.
    void escape(GraphValue& named)
    {
        if (named.folded && !std::exchange(named.hasEscaped, true))
            addEnd(*named.folded);
    }

    void addEnd(FoldedValue folded)
    {
        for (const Part& part : std::span(folded.parts).subspan(folded.isWeight() ? 1 : 0))
            m_readOtherwise.insert(part.place);
        if (folded.isWeight())
            m_ends[folded.parts.front().place].push_back(std::move(folded));
    }

    const Skeleton& m_skeleton;
    std::unordered_map<std::string_view, size_t> m_readerCounts;
    std::deque<GraphValue> m_values;
    std::map<ConstantPlace, std::pair<std::string, const TensorProto*>> m_constants;
    std::map<ConstantPlace, std::vector<FoldedValue>> m_ends;
    std::set<ConstantPlace> m_readOtherwise;
    size_t m_graphs = 0;
};

/// Ours where the layout is one of our tiers, and otherwise a description.
std::string typeNameOf(const Quantisation& quantisation, const Tensor& tensor)
{
    const bool isPlain = !quantisation.needsOwnOperator && !quantisation.hasZeroPoints;
    if (quantisation.codes == "q4" && quantisation.blockSize > 0)
        return quantisation.hasZeroPoints ? "q4z" : "q4";
    if (isPlain && quantisation.codes == "int8" && quantisation.scales == tensor.extents.rows
        && quantisation.blockSize == 0)
        return "q8";
    if (isPlain
        && ((quantisation.codes == "nvfp4" && quantisation.blockSize == 16)
            || (quantisation.codes == "ternary" && quantisation.scales == 1)))
        return quantisation.codes;
    const std::string codes = onnxFormat().findTier(quantisation.codes) ? "table" : quantisation.codes;
    return codes
        + (quantisation.blockSize > 0     ? " in blocks"
               : quantisation.scales == 1 ? " per tensor"
                                          : " per channel");
}

} // namespace

std::vector<PackedWeight> findPackedWeights(const Skeleton& skeleton)
{
    for (size_t root = 0; root < skeleton.rootCount(); ++root) {
        if (holdsNarrowTensor(skeleton.root(root)))
            return PackedFinder(skeleton).find();
    }
    return {};
}

const Tier* describePacked(const PackedWeight& weight, Tensor& tensor)
{
    const Quantisation& quantisation = weight.main().quantisation;
    const bool transposed = tensor.storage.transposed;
    tensor.name = weight.name;
    if (tensor.label.empty())
        tensor.label = withoutQuantiserSuffix(weight.name);
    tensor.type = weight.halves.codec ? quantisation.codes : typeNameOf(quantisation, tensor);
    tensor.tier = onnxFormat().findTier(tensor.type);
    tensor.bytes = weight.bytes;
    tensor.storage =
        weight.halves.codec ? weight.halves : Storage{weight.main().values.asBytes(), codecs::decodedF32()};
    tensor.storage.transposed = transposed;
    if (tensor.tier || (quantisation.codeBits != 4 && quantisation.codeBits != 8))
        return tensor.tier;
    return onnxFormat().findTier(quantisation.codeBits == 8 ? "q8" : quantisation.hasZeroPoints ? "q4z" : "q4");
}

} // namespace tierscope::onnx
