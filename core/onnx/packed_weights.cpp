#include "onnx/packed_weights.h"

#include "onnx/element_types.h"
#include "onnx/naming.h"
#include "tiers/codecs.h"

#include <cmath>
#include <deque>
#include <set>

namespace tierscope::onnx {
namespace {

/// Far more than any decoder has, and few enough that a chain of nodes cannot make reading slow.
constexpr size_t kMostTermSteps = 48;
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

std::set<ConstantPlace> ownPartsOf(const Term& term)
{
    std::set<ConstantPlace> places;
    for (const Part& part : term.parts) {
        if (part.bytes > 0)
            places.insert(part.place);
    }
    return places;
}

/// Whether two ways of decoding the same parts give the same weight, but for rounding to a narrower type. The
/// second may do without zero points that are all zero.
bool givesSameWeight(const Term& left, const Term& right)
{
    if (left.values.shape() != right.values.shape() || !std::ranges::includes(ownPartsOf(left), ownPartsOf(right)))
        return false;
    constexpr uint64_t runs = 4;
    std::array<std::array<float, 64>, 2> values{};
    const size_t count = std::min<uint64_t>(values[0].size(), left.values.size());
    for (uint64_t run = 0; run <= runs; ++run) {
        const uint64_t first = (left.values.size() - count) * run / runs;
        left.values.read(first, count, values[0].data());
        right.values.read(first, count, values[1].data());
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
        for (Known& known : m_known) {
            if (!known.isRead && !known.constant)
                escape(known);
        }
        std::vector<PackedWeight> weights;
        std::set<ConstantPlace> charged;
        for (auto& [codes, ends] : m_ends) {
            // The type that products use is the one to keep, since a lookup's result is cheap to convert.
            std::ranges::stable_partition(ends, [](const Term& end) { return end.indices.empty(); });
            const Term& main = ends.front();
            const auto agrees = [&](const Term& end) { return &end == &main || givesSameWeight(main, end); };
            if (m_readOtherwise.contains(codes) || (codes.isNode && main.values.size() < kLeastPackedConstant)
                || !std::ranges::all_of(ends, agrees))
                continue;
            const auto& [name, stored] = m_constants.at(codes);
            PackedWeight& weight = weights.emplace_back(PackedWeight{name});
            for (const Part& part : main.parts)
                weight.bytes += part.bytes > 0 && charged.insert(part.place).second ? part.bytes : 0;
            if (main.stage == Term::Stage::Widened)
                weight.halves = {m_skeleton.bytesOf(*stored), floatCodecOf(stored->data_type())};
            weight.expandsAtLoad = std::ranges::any_of(ends, [](const Term& end) {
                return end.indices.empty() && !end.product && !end.form.isDequantiseNode;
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

    Known* addConstant(Known known, const std::string& name)
    {
        known.term = termOf(m_skeleton, *known.constant, known.place());
        m_constants[known.place()] = {name, known.constant};
        return &m_known.emplace_back(std::move(known));
    }

    void walk(const GraphProto& graph, const Scope<Known*>* outer)
    {
        const size_t number = m_graphs++;
        Scope<Known*> names(outer);
        for (const auto& input : graph.input())
            names.set(input.name(), nullptr);
        for (int index = 0; index < graph.initializer_size(); ++index) {
            const TensorProto& tensor = graph.initializer(index);
            names.set(tensor.name(), addConstant({nullptr, {number, index}, &tensor}, tensor.name()));
        }
        for (int index = 0; index < graph.node_size(); ++index) {
            const NodeProto& node = graph.node(index);
            Known* result = nullptr;
            if (const TensorProto* value = constantValue(node))
                result = addConstant({&node, {number, index}, value}, node.output(0));
            else
                result =
                    &m_known.emplace_back(Known{&node, {number, index}, nullptr, fold(node, {number, index}, names)});
            for (const GraphProto* body : bodiesOf(node))
                walk(*body, &names);
            for (const std::string& output : node.output())
                names.set(output, result);
        }
        for (const auto& output : graph.output()) {
            if (Known* const* known = names.find(output.name()); known && *known)
                escape(**known);
        }
    }

    MaybeTerm fold(const NodeProto& node, Position position, const Scope<Known*>& names)
    {
        const Surroundings around{m_skeleton, names, m_readerCounts};
        std::vector<Term> terms;
        // In a function, an attribute may take its value from the caller.
        if (std::ranges::none_of(node.attribute(), &AttributeProto::has_ref_attr_name)) {
            terms = foldQuantisedNode(node, around);
            if (MaybeTerm term = terms.empty() ? foldStandardNode(node, around) : std::nullopt)
                terms.push_back(std::move(*term));
        }
        std::erase_if(terms, [&](const Term& term) {
            return term.values.steps() + term.nodes.size() > kMostTermSteps
                || (node.output_size() != 1 && !term.product);
        });
        for (const std::string& name : node.input()) {
            Known* const* found = name.empty() ? nullptr : names.find(name);
            if (!found || !*found)
                continue;
            Known& input = **found;
            input.isRead = true;
            if (std::ranges::none_of(terms, [&](const Term& term) { return isPartOf(term, input); }))
                escape(input);
        }
        MaybeTerm result;
        for (Term& term : terms) {
            term.nodes.push_back(position);
            if (term.product)
                addEnd(std::move(term));
            else
                result = std::move(term);
        }
        return result;
    }

    static bool isPartOf(const Term& term, const Known& input)
    {
        return input.constant ? std::ranges::count(term.parts, input.place(), &Part::place) > 0
                              : std::ranges::count(term.nodes, input.position) > 0;
    }

    /// Something other than a decoding node reads the value.
    void escape(Known& known)
    {
        if (known.term && !std::exchange(known.hasEscaped, true))
            addEnd(*known.term);
    }

    void addEnd(Term term)
    {
        for (const Part& part : std::span(term.parts).subspan(term.isWeight() ? 1 : 0))
            m_readOtherwise.insert(part.place);
        if (term.isWeight())
            m_ends[term.parts.front().place].push_back(std::move(term));
    }

    const Skeleton& m_skeleton;
    std::unordered_map<std::string_view, size_t> m_readerCounts;
    std::deque<Known> m_known;
    std::map<ConstantPlace, std::pair<std::string, const TensorProto*>> m_constants;
    std::map<ConstantPlace, std::vector<Term>> m_ends;
    std::set<ConstantPlace> m_readOtherwise;
    size_t m_graphs = 0;
};

/// Ours where the layout is one of our tiers, and otherwise a description.
std::string typeNameOf(const Form& form, const Tensor& tensor)
{
    const bool isPlain = !form.needsOwnOperator && !form.hasZeroPoints;
    if (form.codes == "q4" && form.blockSize > 0)
        return form.hasZeroPoints ? "q4z" : "q4";
    if (isPlain && form.codes == "int8" && form.scales == tensor.extents.rows && form.blockSize == 0)
        return "q8";
    if (isPlain && ((form.codes == "nvfp4" && form.blockSize == 16) || (form.codes == "ternary" && form.scales == 1)))
        return form.codes;
    const std::string codes = findTier(TierFamily::Onnx, form.codes) ? "table" : form.codes;
    return codes + (form.blockSize > 0 ? " in blocks" : form.scales == 1 ? " per tensor" : " per channel");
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
    const Form& form = weight.main().form;
    const bool transposed = tensor.storage.transposed;
    tensor.name = weight.name;
    if (tensor.label.empty())
        tensor.label = withoutQuantiserSuffix(weight.name);
    tensor.type = weight.halves.codec ? form.codes : typeNameOf(form, tensor);
    tensor.tier = findTier(TierFamily::Onnx, tensor.type);
    tensor.bytes = weight.bytes;
    tensor.storage =
        weight.halves.codec ? weight.halves : Storage{weight.main().values.asBytes(), codecs::decodedF32()};
    tensor.storage.transposed = transposed;
    if (tensor.tier || (form.codeBits != 4 && form.codeBits != 8))
        return tensor.tier;
    return findTier(TierFamily::Onnx, form.codeBits == 8 ? "q8" : form.hasZeroPoints ? "q4z" : "q4");
}

} // namespace tierscope::onnx
