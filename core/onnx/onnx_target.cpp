#include "onnx/onnx_target.h"

#include "base/text.h"
#include "onnx/file/element_types.h"
#include "onnx/file/external_data.h"
#include "onnx/web/runtime_needs.h"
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
        {"q8", "8-bit weights with fp32 arithmetic: close to lossless.", Compute::Fp32, false, q8},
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

} // namespace

OnnxTarget::OnnxTarget(const OnnxSource& source)
    : Target(source,
             {.format = onnxFormat(),
              .options = {&blockSizeOption(), &computeOption()},
              .presets = onnxPresets(),
              .defaultPreset = "q4f16",
              .mayExpandAtLoad = true})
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

    const bool halfCompute = options.compute == Compute::Fp16 && weight.elementType == TensorProto::FLOAT;
    const int usedAs = halfCompute ? TensorProto::FLOAT16 : weight.elementType;
    const bool isUsedAsStored = isFloat && usedAs == TensorProto::FLOAT16;
    const Encoding encoding = graph.encodingOf(index, tier);
    return {.codec = elementBits(usedAs) > 16 || isUsedAsStored ? codec : m_narrowed.at({codec.get(), usedAs}),
            .bytes = codec->payloadBytes(tensor.extents) + extraBytes(encoding, tensor),
            .expandsAtLoad = !isUsedAsStored && expandsAtLoad(encoding, weight)};
}

const Tier* OnnxTarget::encodedTier(size_t index, const Plan& plan) const
{
    if (plan.tensors[index].tier || plan.options.compute != Compute::Fp16)
        return Target::encodedTier(index, plan);
    const Weight& weight = graphOf(index).weight(index);
    return tensors()[index].tier == &m_fp32 && weight.whyUntouchable.empty() && !weight.keepsPrecision ? &m_fp16
                                                                                                       : nullptr;
}

std::vector<PresetChoice> OnnxTarget::choose(const Preset& preset, const PlanOptions& options) const
{
    std::vector<PresetChoice> choices(tensors().size());
    for (size_t index = 0; index < choices.size() && preset.base; ++index) {
        if (tensors()[index].isAdjustable())
            choices[index] = chooseFor(index, *preset.base, options);
    }
    return choices;
}

std::filesystem::path OnnxTarget::outputFile(const std::filesystem::path& output, const Preset* preset,
                                             double /*bitsPerWeight*/) const
{
    return m_source.webFolder().mainPathFor(output, preset ? preset->name : "");
}

Layout OnnxTarget::layout(const Plan& plan, const Preset* /*preset*/, const std::filesystem::path& output) const
{
    Tiers encoded(tensors().size());
    for (size_t index = 0; index < encoded.size(); ++index)
        encoded[index] = encodedTier(index, plan);
    Layout layout;
    if (plan.options.compute == Compute::Fp16 && std::ranges::count(encoded, nullptr) < std::ssize(encoded))
        layout.notes.emplace_back("fp16 arithmetic can overflow on WebGPU, and a run on the CPU does not show "
                                  "it: try the model there.");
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

std::vector<MemoryPart> OnnxTarget::memoryParts(const Plan& plan, uint64_t /*contextTokens*/) const
{
    std::vector<MemoryPart> parts{{"weights as stored"}, {"weights expanded at load"}};
    for (size_t index = 0; index < tensors().size(); ++index) {
        const Tier* tier = encodedTier(index, plan);
        const Offer stored = tier ? offer(index, *tier, plan.options) : asInSource(index);
        const int type = graphOf(index).weight(index).elementType;
        const bool narrows = plan.options.compute == Compute::Fp16 && type == TensorProto::FLOAT;
        parts[stored.expandsAtLoad ? 1 : 0].bytes +=
            stored.expandsAtLoad ? tensors()[index].weights() * (narrows ? 2 : elementBits(type) / 8) : stored.bytes;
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

PresetChoice OnnxTarget::chooseFor(size_t index, const Tier& wanted, const PlanOptions& options) const
{
    const Tensor& tensor = tensors()[index];
    const Weight& weight = graphOf(index).weight(index);
    if (tensor.tier == &wanted)
        return {&wanted, &wanted};
    const uint64_t size = offer(index, wanted, options).bytes;
    const uint64_t byteSize = offer(index, m_q8, options).bytes;
    const bool gains = std::min(size, byteSize) < tensor.bytes;
    // Rounding a second time is not worth less than a twentieth of the bytes.
    if (tensor.isQuantised() && std::min(size, byteSize) > tensor.bytes - tensor.bytes / 20)
        return {&wanted, nullptr, "it is stored in about as few bits already"};
    // A constant that is added or compared, such as a mask or a table of positions, is not a layer's weight.
    if (weight.count(Use::Kind::Other) == weight.uses.size() && !weight.feedsLayer) {
        const bool halves =
            tensor.weights() >= kLeastHalvedWeights && !weight.keepsPrecision && tensor.bytes > 2 * tensor.weights();
        return {&wanted, halves ? &m_fp16 : nullptr, "it is not the weight of a product, a convolution or a lookup"};
    }
    if (weight.keepsPrecision || !gains
        || (tensor.weights() < kLeastPresetWeights && weight.count(Use::Kind::Product) == 0))
        return {&wanted, nullptr, "it is too small or too sensitive to gain from it"};
    if (size > byteSize)
        return {&wanted, &m_q8, fmt::format("its rows of {} would be mostly padding", tensor.extents.columns)};
    return {&wanted, &wanted};
}

} // namespace tierscope::onnx
