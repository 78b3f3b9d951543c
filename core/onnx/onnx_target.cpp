#include "onnx/onnx_target.h"

#include "base/text.h"
#include "onnx/activation_notes.h"
#include "onnx/file/element_types.h"
#include "onnx/file/external_data.h"
#include "onnx/web/runtime_needs.h"
#include "platform/model_stores.h"
#include "tiers/codecs/codecs.h"

#include <fmt/format.h>

namespace tierscope::onnx {
namespace {

std::span<const Preset> onnxPresets()
{
    static const Tier* const q8 = &onnxFormat().tierNamed("q8");
    static const Tier* const q4 = &onnxFormat().tierNamed("q4");
    static const std::array<Preset, 5> presets{{
        {"fp32", "The model as it is.", Compute::Fp32, true},
        {"fp16", "16-bit weights and arithmetic, for WebGPU.", Compute::Fp16},
        {"q8", "8-bit weights. For a CPU, the activations have 8 bits too.", Compute::Fp32, false, q8},
        {"q4", "4-bit weights, embeddings included, with fp32 arithmetic.", Compute::Fp32, false, q4},
        {"q4f16", "4-bit weights, embeddings included, with fp16 arithmetic. The smallest usual download.",
         Compute::Fp16, false, q4},
    }};
    return presets;
}

/// Below this, the nodes that decode a tensor outweigh what quantising it saves.
constexpr uint64_t kLeastPresetWeights = 512;
/// From here on a preset halves even a constant that is no layer's weight.
constexpr uint64_t kLeastHalvedWeights = 1 << 14;

/// Why the tensor's values rule out the encoding, or nothing.
std::string whyValuesForbid(const ValueRange& range, Encoding encoding)
{
    const bool isHalf = encoding == Encoding::Half;
    if (range.nonFinite > 0 && !isHalf)
        return range.isSampled ? "it holds NaN or infinite weights"
                               : "it holds " + countOf(range.nonFinite, "NaN or infinite weight");
    if (range.fitsHalf() || (!isHalf && !hasNibbles(encoding)))
        return {};
    return fmt::format("it holds values too {} for fp16{}", range.isTooLarge ? "large" : "small",
                       isHalf ? "" : " scales");
}

} // namespace

OnnxTarget::OnnxTarget(const OnnxSource& source)
    : Target(source,
             {.format = onnxFormat(),
              .runtime = RuntimeKind::OnnxRuntime,
              .options = {&deviceOption(), &blockSizeOption(), &computeOption(), &activationsOption()},
              .presets = onnxPresets(),
              .defaultPreset = "q4",
              .mayExpandAtLoad = true,
              .ladderPresets = {"q4f16", "q4", "q8"}})
    , m_source(source)

{
    for (const Tier* tier : onnxFormat().tiers()) {
        for (const CodecPtr& codec : tier->codecs) {
            m_narrowed[{codec.get(), TensorProto::FLOAT16}] = codecs::narrowedToF16(codec);
            m_narrowed[{codec.get(), TensorProto::BFLOAT16}] = codecs::narrowedToBf16(codec);
        }
    }
}

Offer OnnxTarget::offer(size_t index, const Tier& tier, const PlanOptions& options) const
{
    const Tensor& tensor = tensors()[index];
    const GraphFile& graph = graphOf(index);
    const Weight& weight = graph.weight(index);
    if (&tier == tensor.tier)
        return {.bytes = tensor.bytes, .copies = true};
    const CodecPtr& codec = tier.codec(options.blockSize);
    const bool isFloat = codec->traits().isFloat;
    if (const std::string& why = isFloat ? weight.whyUntouchable : tensor.whyFixed; !why.empty())
        return {why};
    if (&tier == &m_fp32 && elementBits(weight.elementType) < 32)
        return {fmt::format("the graph uses it as {}, so wider storage gains nothing",
                            elementTypeName(weight.elementType))};
    if (&tier == &m_fp32)
        return {.codec = codec,
                .bytes = codec->payloadBytes(tensor.extents),
                .expandsAtLoad = weight.elementType != TensorProto::FLOAT};

    const int usedAs = isNarrowed(weight, options) ? TensorProto::FLOAT16 : weight.elementType;
    const bool isUsedAsStored = isFloat && usedAs == TensorProto::FLOAT16;
    const Encoding encoding = graph.encodingOf(index, tier, options);
    const SeenValues seen = graph.seenUnder(options);
    // A convolution's kernels pair neighbouring channels, which are neighbours in a row only if it has one tap.
    if (isInteger(encoding))
        return {.unavailable = whyValuesForbid(weight.range, encoding),
                .codec = codecs::q8ForIntegerKernels(
                    tensor.shape.size() == 2 || tensor.shape[1] == tensor.extents.columns,
                    encoding == Encoding::StaticLayers ? seen.leastScaleExponent(weight) : codecs::kLeastScaleExponent),
                .bytes = codec->payloadBytes(tensor.extents) + extraBytes(encoding, tensor),
                .isInteger = true,
                .inputNoise = seen.roundingOf(index, weight, encoding == Encoding::StaticLayers).noise};
    const bool roundsBlocks = encoding == Encoding::Nibbles && options.activationsInForce() == Activations::EightBit
        && options.importance && weight.count(Use::Kind::Product) > 0;
    return {.unavailable = whyValuesForbid(weight.range, encoding),
            .codec = elementBits(usedAs) > 16 || isUsedAsStored ? codec : m_narrowed.at({codec.get(), usedAs}),
            .bytes = codec->payloadBytes(tensor.extents) + extraBytes(encoding, tensor),
            .expandsAtLoad = !isUsedAsStored && expandsAtLoad(encoding, weight),
            .inputNoise = roundsBlocks ? options.importance->roundingNoise(index, false) : 0};
}

const Tier* OnnxTarget::encodedTier(size_t index, const Plan& plan) const
{
    if (plan.tensors[index].tier || plan.options.compute != Compute::Fp16)
        return Target::encodedTier(index, plan);
    return wouldBeHalved(index) && graphOf(index).weight(index).range.fitsHalf() ? &m_fp16 : nullptr;
}

bool OnnxTarget::wouldBeHalved(size_t index) const
{
    const Weight& weight = graphOf(index).weight(index);
    return tensors()[index].tier == &m_fp32 && weight.whyUntouchable.empty() && !weight.keepsPrecision;
}

std::vector<PresetChoice> OnnxTarget::choose(const Preset& preset, const PlanOptions& options) const
{
    std::vector<PresetChoice> choices(tensors().size());
    for (size_t index = 0; index < choices.size(); ++index) {
        if (preset.base && tensors()[index].isAdjustable())
            choices[index] = chooseFor(index, *preset.base, options);
        else if (const ValueRange& range = graphOf(index).weight(index).range;
                 preset.compute == Compute::Fp16 && !range.fitsHalf() && wouldBeHalved(index))
            choices[index] = {&m_fp16, nullptr, whyValuesForbid(range, Encoding::Half)};
    }
    avoidCostlyTable(choices, options);
    return choices;
}

std::filesystem::path OnnxTarget::outputFile(const std::filesystem::path& output, const Preset* preset,
                                             double /*bitsPerWeight*/) const
{
    const std::string_view name = preset ? preset->name : "";
    if (!output.empty() || m_source.defaultOutputPath() == m_source.mainFile())
        return m_source.webFolder().mainPathFor(output, name);
    // It is on the Hub or in its cache, so the whole folder is made anew outside.
    const std::string folder = fmt::format("{}-{}", repositoryOf(m_source.mainFile()), preset ? name : "mixed");
    return m_source.webFolder().mainPathFor(
        m_source.defaultOutputPath().parent_path() / (m_source.webFolder().hasConfig() ? folder : "") / "", name);
}

Layout OnnxTarget::layout(const Plan& plan, const Preset* /*preset*/, const std::filesystem::path& output) const
{
    Tiers encoded(tensors().size());
    for (size_t index = 0; index < encoded.size(); ++index)
        encoded[index] = encodedTier(index, plan);
    Layout layout;
    layout.notes = notesOn(encoded, plan.options);
    const std::vector<std::filesystem::path> paths = m_source.webFolder().pathsBeside(output);
    std::vector<GraphPaths> written;
    RuntimeNeeds needs;
    for (const GraphFile& graph : m_source.graphs()) {
        Skeleton skeleton = graph.rewritten(tensors(), encoded, plan.options);
        needs.add(skeleton);
        const std::filesystem::path& path = paths[written.size()];
        written.emplace_back();
        for (FileLayout& file : layOutFiles(skeleton, path, plan.splitBytes)) {
            written.back().push_back(file.path());
            if (file.size() > kLargestFile)
                layout.notes.push_back(fmt::format("{} is larger than the {} that Chrome can buffer.",
                                                   printable(file.path().filename().string()),
                                                   formatBytes(kLargestFile)));
            else if (plan.splitBytes > 0 && file.size() > plan.splitBytes)
                layout.notes.push_back(fmt::format("{} is over {}, because a tensor or a graph cannot be cut.",
                                                   printable(file.path().filename().string()),
                                                   formatBytes(plan.splitBytes)));
            layout.files.push_back(std::move(file));
        }
    }
    layout.runtime = needs.result();
    m_source.webFolder().complete(layout, written);
    return layout;
}

std::vector<std::string> OnnxTarget::notesOn(const Tiers& encoded, const PlanOptions& options) const
{
    std::vector<std::string> beyondHalf;
    size_t sampled = 0;
    for (size_t index = 0; index < encoded.size(); ++index) {
        const ValueRange& range = graphOf(index).weight(index).range;
        if (encoded[index]) {
            sampled += range.isSampled ? 1 : 0;
        } else if (!range.fitsHalf() && wouldBeHalved(index)) {
            beyondHalf.push_back(tensors()[index].id);
        }
    }
    std::vector<std::string> notes = notesOnActivations(m_source, encoded, options);
    if (options.compute == Compute::Fp16 && !beyondHalf.empty())
        notes.push_back(
            fmt::format("fp16 cannot hold the values of {}, which the plan keeps in fp32.", listOf(beyondHalf)));
    if (sampled > 0)
        notes.push_back(
            fmt::format("The model is large or remote, so the values of {} were only sampled for NaN and for sizes "
                        "that fp16 cannot hold. An export reads them all, and names any NaN or clipping.",
                        countOf(sampled, "tensor")));
    return notes;
}

std::vector<MemoryPart> OnnxTarget::memoryParts(const Plan& plan, const Placement& /*placement*/) const
{
    std::vector<MemoryPart> parts{{"weights as stored"}, {"weights expanded at load"}};
    for (size_t index = 0; index < tensors().size(); ++index) {
        const Tier* tier = encodedTier(index, plan);
        const Offer stored = tier ? offer(index, *tier, plan.options) : asInSource(index);
        const Weight& weight = graphOf(index).weight(index);
        const uint64_t width = isNarrowed(weight, plan.options) ? 2 : elementBits(weight.elementType) / 8;
        parts[stored.expandsAtLoad ? 1 : 0].bytes +=
            stored.expandsAtLoad ? tensors()[index].weights() * width : stored.bytes;
    }
    std::erase_if(parts, [](const MemoryPart& part) { return part.bytes == 0; });
    return parts;
}

/// A tensor that is left alone. A runtime still makes each copy of it, and folds the nodes that decode all of it.
Offer OnnxTarget::asInSource(size_t index) const
{
    const Tensor& tensor = tensors()[index];
    const PackedWeight* packed = graphOf(index).packed(index);
    return {.bytes = tensor.bytes * (1 + tensor.duplicates.size()), .expandsAtLoad = packed && packed->expandsAtLoad};
}

int64_t OnnxTarget::savingOf(size_t index, const Tier& tier, const PlanOptions& options) const
{
    const GraphFile& graph = graphOf(index);
    const uint64_t cost =
        offer(index, tier, options).bytes + graphBytes(graph.encodingOf(index, tier, options), graph.weight(index));
    return static_cast<int64_t>(tensors()[index].bytes) - static_cast<int64_t>(cost);
}

/// In a small graph, the table that decodes 4-bit weights can cost more than all that need it save.
void OnnxTarget::avoidCostlyTable(std::vector<PresetChoice>& choices, const PlanOptions& options) const
{
    for (const GraphFile& graph : m_source.graphs()) {
        std::vector<size_t> users;
        int64_t saving = 0;
        for (size_t index = graph.firstTensor(); index < graph.firstTensor() + graph.tensorCount(); ++index) {
            const Tier* tier = choices[index].tier == tensors()[index].tier ? nullptr : choices[index].tier;
            if (const uint64_t table =
                    tier ? nibbleTableBytes(graph.encodingOf(index, *tier, options), graph.weight(index)) : 0) {
                // Each function has a table of its own.
                const bool paysForTable = users.empty() || graph.weight(index).isInFunction;
                saving += savingOf(index, *tier, options) - static_cast<int64_t>(paysForTable ? table : 0);
                users.push_back(index);
            }
        }
        for (const size_t index : std::span(users).first(saving > 0 ? 0 : users.size())) {
            choices[index].tier = savingOf(index, m_q8, options) > 0 ? &m_q8 : nullptr;
            choices[index].why = "the table that decodes it would take more than it saves";
        }
    }
}

PresetChoice OnnxTarget::chooseFor(size_t index, const Tier& wanted, const PlanOptions& options) const
{
    const Tensor& tensor = tensors()[index];
    const Weight& weight = graphOf(index).weight(index);
    if (tensor.tier == &wanted)
        return {&wanted, &wanted};
    const Offer offered = offer(index, wanted, options);
    const uint64_t byteSize = offer(index, m_q8, options).bytes;
    // Rounding a second time is not worth less than a twentieth of the bytes.
    if (tensor.isQuantised() && std::min(offered.bytes, byteSize) > tensor.bytes - tensor.bytes / 20)
        return {&wanted, nullptr, "it is stored in about as few bits already"};
    if (!weight.isLearnt()) {
        const bool halves = tensor.weights() >= kLeastHalvedWeights && !weight.keepsPrecision && weight.range.fitsHalf()
            && tensor.bytes > 2 * tensor.weights();
        return {&wanted, halves ? &m_fp16 : nullptr,
                weight.isComputed ? "it is a mask, a table of positions or a bank of filters, and was not learnt"
                                  : "it is not the weight of a product, a convolution or a lookup"};
    }
    if (!offered.isAvailable())
        return {&wanted, nullptr, offered.unavailable};
    const Tier& tier = offered.bytes > byteSize ? m_q8 : wanted;
    if (weight.keepsPrecision || savingOf(index, tier, options) <= 0
        || (tensor.weights() < kLeastPresetWeights && weight.count(Use::Kind::Product) == 0))
        return {&wanted, nullptr, "it is too small or too sensitive to gain from it"};
    if (&tier != &wanted)
        return {&wanted, &tier, fmt::format("its rows of {} would be mostly padding", tensor.extents.columns)};
    return {&wanted, &wanted};
}

} // namespace tierscope::onnx
