#include "onnx/graph_file.h"

#include "base/text.h"
#include "onnx/file/external_data.h"
#include "onnx/rewrite/float_layers.h"
#include "onnx/rewrite/half_compute.h"
#include "onnx/rewrite/static_activations.h"
#include "onnx/rewrite/tapping.h"
#include "onnx/rewrite/weight_encoder.h"
#include "onnx/weights/duplicates.h"
#include "onnx/weights/naming.h"
#include "onnx/weights/stored_views.h"

#include <fmt/format.h>

namespace tierscope::onnx {
namespace {

/// Weights by their graph and name, which outlast edits where positions do not.
class WeightIndex {
public:
    explicit WeightIndex(const std::vector<Weight>& weights)
    {
        for (size_t index = 0; index < weights.size(); ++index)
            m_indices[{weights[index].place.position.graph, weights[index].name}] = index;
    }

    std::optional<size_t> find(size_t graph, const std::string& name) const
    {
        const auto found = m_indices.find({graph, name});
        return found == m_indices.end() ? std::nullopt : std::optional(found->second);
    }

private:
    std::map<std::pair<size_t, std::string>, size_t> m_indices;
};

size_t graphOf(const PackedWeight& weight)
{
    return weight.main().parts.front().place.position.graph;
}

std::vector<const PackedWeight*> addressesOf(const std::vector<PackedWeight>& weights)
{
    std::vector<const PackedWeight*> all;
    all.reserve(weights.size());
    for (const PackedWeight& weight : weights)
        all.push_back(&weight);
    return all;
}

std::string attachCopies(const Duplicated& duplicated, Tensor& tensor)
{
    std::vector<std::string> names;
    tensor.name = duplicated.name;
    for (const Duplicated::Copy& copy : duplicated.copies) {
        tensor.duplicates.push_back({copy.bytes, tensor.storage.codec, tensor.storage.transposed != copy.isFlipped});
        names.push_back(printable(copy.name));
    }
    return fmt::format("{} is stored again as {}. They are one tensor here, and an export stores it once.",
                       printable(tensor.name), listOf(names));
}

void gatherScatteredChannels(FoundWeights& found)
{
    for (size_t index = 0; index < found.weights.size(); ++index) {
        if (Weight& weight = found.weights[index]; weight.scatteredChannels) {
            weight.asStored = found.tensors[index].storage;
            found.tensors[index].storage = inChannelOrder(weight.asStored, *weight.scatteredChannels);
        }
    }
}

uint64_t weightsFor(Use::Kind kind, const FoundWeights& found)
{
    uint64_t total = 0;
    for (size_t index = 0; index < found.weights.size(); ++index)
        total += found.weights[index].count(kind) > 0 ? found.tensors[index].weights() : 0;
    return total;
}

std::vector<std::string> notesOnUndecoded(const FoundWeights& found)
{
    std::map<std::string_view, std::vector<std::string>> byCause;
    for (const Weight& weight : found.weights) {
        if (!weight.whyUndecoded.empty())
            byCause[weight.whyUntouchable].push_back(printable(weight.name));
    }
    std::vector<std::string> notes;
    notes.reserve(byCause.size());
    for (const auto& [cause, names] : byCause)
        notes.push_back(fmt::format("{}: {}.", listOf(names), cause));
    return notes;
}

} // namespace

GraphFile::GraphFile(const InputFilePtr& file, std::vector<Tensor>& tensors)
    : m_skeleton(Skeleton::read(file))
    , m_files(openExternalData(m_skeleton, *file))
    , m_firstTensor(tensors.size())
{
    m_files.insert(m_files.begin(), file);

    FoundWeights found = findWeights(m_skeleton, path());
    const std::vector<Duplicated> merged = mergeDuplicates(m_skeleton, found);
    m_packed = findPackedWeights(m_skeleton);
    m_origins.resize(found.weights.size());
    Skeleton plain;
    if (!merged.empty() || !m_packed.empty())
        found = findLogicalWeights(plain);
    m_beyondHalf = examineValues(m_packed.empty() ? m_skeleton : plain, found, isAnyRemote(m_files));
    gatherScatteredChannels(found);
    m_notes = notesOnUndecoded(found);
    if (!merged.empty()) {
        const WeightIndex weights(found.weights);
        for (const Duplicated& duplicated : merged) {
            if (const auto index = weights.find(0, duplicated.mergedName))
                m_notes.push_back(attachCopies(duplicated, found.tensors[*index]));
        }
    }
    forEachNode(m_skeleton.root(0), [&](const NodeProto& node) {
        m_quantisesActivations |=
            node.op_type() == "QuantizeLinear" || node.op_type().starts_with("QLinear") || node.op_type() == "QGemm";
    });
    m_productWeights = weightsFor(Use::Kind::Product, found);
    m_isConvolutional = weightsFor(Use::Kind::Convolution, found) > m_productWeights;
    m_hasCache = std::ranges::any_of(m_skeleton.root(0).input(),
                                     [](const auto& input) { return input.name().starts_with("past"); });
    std::ranges::move(found.tensors, std::back_inserter(tensors));
    m_weights = std::move(found.weights);
}

FoundWeights GraphFile::findLogicalWeights(Skeleton& plain)
{
    const std::vector<const PackedWeight*> all = addressesOf(m_packed);
    if (!all.empty())
        plain = m_skeleton;
    const std::vector<std::string> names = unpackWeights(plain, all, Unpacking::ToRead);
    FoundWeights found = findWeights(all.empty() ? m_skeleton : plain, path());
    m_origins.assign(found.weights.size(), {});
    const WeightIndex weights(found.weights);
    for (size_t number = 0; number < all.size(); ++number) {
        const PackedWeight& packed = *all[number];
        const auto index = weights.find(graphOf(packed), names[number]);
        if (!index)
            continue;
        m_origins[*index] = {&packed, describePacked(packed, found.tensors[*index])};
        for (const FoldedValue& end : packed.ends) {
            if (end.product && !end.product->whyIrreplaceable.empty())
                found.tensors[*index].whyFixed = found.weights[*index].whyUntouchable = end.product->whyIrreplaceable;
        }
    }
    return found;
}

std::string GraphFile::keyPrefix() const
{
    return m_firstTensor == 0 ? "" : variantOf(path()).base + ":";
}

std::optional<Encoding> GraphFile::integerEncodingOf(size_t tensor, const PlanOptions& options) const
{
    const Weight& ours = weight(tensor);
    const size_t products = ours.count(Use::Kind::Product);
    const bool isMatrix = products > 0 && products + ours.count(Use::Kind::Lookup) == ours.uses.size();
    const bool isKernel = !ours.uses.empty() && ours.count(Use::Kind::Convolution) == ours.uses.size();
    const Activations activations = options.activationsInForce();
    if ((activations != Activations::EightBit && activations != Activations::Static) || (!isMatrix && !isKernel)
        || ours.opset < 11 || ours.elementType != TensorProto::FLOAT || ours.scatteredChannels)
        return std::nullopt;
    if (activations == Activations::EightBit && isMatrix)
        return Encoding::IntegerProducts;
    // ConvInteger is slower than a float Conv, so convolutions need static scales. A few before a transformer gain
    // little time by that, and their rounded results cost much.
    const SeenValues seen = seenUnder(options);
    const auto isSeen = [&](const Use& use) { return use.kind == Use::Kind::Lookup || seen.find(use.input); };
    const bool gains = activations == Activations::Static || m_isConvolutional;
    return gains && !m_quantisesActivations && !ours.isInFunction && std::ranges::all_of(ours.uses, isSeen)
        ? std::optional(Encoding::StaticLayers)
        : std::nullopt;
}

bool GraphFile::isSparedRounding(size_t tensor, const PlanOptions& options) const
{
    // A few inputs of a language model dwarf the rest, and only a calibration tells in which layers.
    const std::optional<Encoding> integer = integerEncodingOf(tensor, options);
    return integer
        && (options.hasRanges()
                ? seenUnder(options).roundingOf(tensor, weight(tensor), integer == Encoding::StaticLayers).isHarmful
                : m_hasCache);
}

Encoding GraphFile::encodingOf(size_t tensor, const Tier& tier, const PlanOptions& options) const
{
    const Encoding usual = onnx::encodingOf(tier, weight(tensor));
    // On a CPU MatMulNBits is faster than floats only for a few tokens at a time. But past 1 GB of floats, a page might
    // not load the model at all.
    constexpr uint64_t mostExpanded = 250'000'000;
    if (usual == Encoding::Nibbles && !m_hasCache && m_productWeights <= mostExpanded
        && options.activations == Activations::Automatic && !options.isForGpu() && options.compute == Compute::Fp32)
        return Encoding::ExpandedNibbles;
    if (usual != Encoding::DequantisedBytes && usual != Encoding::ScaledBytes)
        return usual;
    if (const auto integer = integerEncodingOf(tensor, options); integer && !isSparedRounding(tensor, options))
        return *integer;
    // A runtime fuses a DequantizeLinear into a kernel that rounds each block of the activations, and that is slower
    // than floats on AVX2. Between quantised activations it would also join new scales with a bias that was rounded for
    // the old ones.
    const bool mayFuse = options.activations == Activations::Packed || options.activations == Activations::EightBit;
    return mayFuse && !m_quantisesActivations ? usual : Encoding::ScaledBytes;
}

std::vector<std::string> GraphFile::seenBeyondHalf(const PlanOptions& options) const
{
    const NameSet seen = seenUnder(options).beyondHalf();
    std::vector<std::string> names;
    forEachNode(m_skeleton.root(0), [&](const NodeProto& node) {
        if (node.output_size() > 0 && seen.contains(node.output(0)) && !m_beyondHalf.contains(node.output(0)))
            names.push_back(printable(node.output(0)));
    });
    return names;
}

Skeleton GraphFile::rewritten(const std::vector<Tensor>& tensors, const Tiers& tiers, const PlanOptions& options) const
{
    Skeleton skeleton = m_skeleton;
    std::vector<size_t> changed;
    std::vector<const PackedWeight*> unpacked;
    for (size_t tensor = m_firstTensor; tensor < m_firstTensor + tensorCount(); ++tensor) {
        if (tiers[tensor])
            changed.push_back(tensor);
        if (tiers[tensor] && packed(tensor))
            unpacked.push_back(packed(tensor));
    }
    if (changed.empty())
        return skeleton;

    // Our weights are those of the graph with every packed one unpacked, and this one keeps those that do not change.
    const std::vector<std::string> names = unpackWeights(skeleton, unpacked, Unpacking::ToRun);
    const std::vector<Weight> present =
        m_packed.empty() ? std::vector<Weight>() : findWeights(skeleton, path()).weights;
    const WeightIndex weights(present);
    std::vector<WeightChange> changes;
    changes.reserve(changed.size());
    auto nextName = names.begin();
    for (const size_t tensor : changed) {
        const Weight& ours = weight(tensor);
        const auto index = weights.find(ours.place.position.graph, packed(tensor) ? *nextName++ : ours.name);
        if (index || m_packed.empty())
            changes.push_back({tensor, tensors[tensor], index ? present[*index] : ours, ours, *tiers[tensor],
                               encodingOf(tensor, *tiers[tensor], options),
                               seenUnder(options).roundingOf(tensor, ours, false).outliers});
    }
    GraphEditor editor(skeleton);
    const SeenValues seen = seenUnder(options);
    NameSet beyondHalf = m_beyondHalf;
    beyondHalf.merge(seen.beyondHalf());
    const NameSet staticWeights = encodeWeights(editor, changes, options, beyondHalf);
    addStaticActivations(editor, staticWeights, seen, options.activations == Activations::Static);
    shieldFloatLayers(editor);
    if (options.compute == Compute::Fp16)
        convertToHalfCompute(editor, beyondHalf);
    editor.finish();
    return skeleton;
}

TappedModel GraphFile::tapped(const std::vector<Tensor>& tensors, const std::filesystem::path& path) const
{
    // Uses are positions in the graph with every weight unpacked, whose values have the same names as ours.
    Skeleton plain = m_skeleton;
    unpackWeights(plain, addressesOf(m_packed), Unpacking::ToRead);
    GraphEditor layers(plain);
    Skeleton skeleton = m_skeleton;
    Tapper tapper(skeleton);
    std::vector<Gauge> gauges = tapper.gauge(keyPrefix());
    tapper.borrowDequantisers(layers);
    for (size_t tensor = m_firstTensor; tensor < m_firstTensor + tensorCount(); ++tensor) {
        if (!tensors[tensor].isAdjustable() || weight(tensor).isInFunction)
            continue;
        for (const Use& use : weight(tensor).uses) {
            if (use.kind == Use::Kind::Product || use.kind == Use::Kind::Convolution)
                tapper.tap(use.node.graph, layers.node(use.node), tensor, tensors[tensor].shape);
        }
    }
    std::vector<Tap> taps = tapper.finish();
    return {layOutFiles(skeleton, path), std::move(taps), std::move(gauges)};
}

} // namespace tierscope::onnx
