#include "onnx/onnx_model.h"

#include "base/text.h"
#include "onnx/counterparts.h"
#include "onnx/element_types.h"
#include "onnx/encodings.h"
#include "onnx/external_data.h"
#include "onnx/half_compute.h"
#include "onnx/naming.h"
#include "tiers/codecs.h"

#include <fmt/format.h>

namespace tierscope::onnx {
namespace {

constexpr std::array<Preset, 5> kOnnxPresets{{
    {"fp32", "The model as it is.", Compute::Fp32, true},
    {"fp16", "16-bit weights and arithmetic, for WebGPU.", Compute::Fp16},
    {"q8", "8-bit weights with fp32 arithmetic: close to lossless."},
    {"q4", "4-bit weights, embeddings included, with fp32 arithmetic."},
    {"q4f16", "4-bit weights, embeddings included, with fp16 arithmetic. The smallest usual download.", Compute::Fp16},
}};

/// Below this, the nodes that decode a tensor outweigh what quantising it saves.
constexpr uint64_t kLeastPresetWeights = 512;

class OnnxModel final : public Model {
public:
    OnnxModel(Contents contents, Skeleton skeleton, std::vector<Weight> weights)
        : Model(std::move(contents))
        , m_skeleton(std::move(skeleton))
        , m_weights(std::move(weights))
        , m_opset(standardOpset(m_skeleton.model))
    {
        for (const Tier* tier : tiersOf(TierFamily::Onnx)) {
            for (const CodecPtr& codec : tier->onnx) {
                m_narrowed[{codec.get(), TensorProto::FLOAT16}] = codecs::narrowedToF16(codec);
                m_narrowed[{codec.get(), TensorProto::BFLOAT16}] = codecs::narrowedToBf16(codec);
            }
        }
    }

    TierFamily family() const override { return TierFamily::Onnx; }
    bool hasGraphOptions() const override { return true; }
    std::span<const Preset> presets() const override { return kOnnxPresets; }
    std::string_view defaultPreset() const override { return "q4f16"; }

    Offer offer(size_t index, const Tier& tier, const PlanOptions& options) const override
    {
        const Tensor& tensor = tensors()[index];
        const Weight& weight = m_weights[index];
        if (&tier == tensor.tier)
            return {.bytes = tensor.bytes, .copies = true};
        const CodecPtr& codec = tier.codec(family(), options.blockSize);
        const bool isFloat = codec->traits().isFloat;
        if (const std::string& why = isFloat ? weight.whyUntouchable : tensor.whyFixed; !why.empty())
            return {why};
        if (&tier == &m_fp32)
            return {fmt::format("the graph uses it as {}, so wider storage gains nothing", tensor.type)};

        const bool halfCompute = options.compute == Compute::Fp16 && weight.elementType == TensorProto::FLOAT;
        const int usedAs = halfCompute ? TensorProto::FLOAT16 : weight.elementType;
        const bool isUsedAsStored = isFloat && usedAs == TensorProto::FLOAT16;
        const Encoding encoding = encodingOf(tier, weight, m_opset);
        return {.codec = usedAs == TensorProto::FLOAT || isUsedAsStored ? codec : m_narrowed.at({codec.get(), usedAs}),
                .bytes = codec->payloadBytes(tensor.extents) + extraBytes(encoding, tensor),
                .expandsAtLoad = !isUsedAsStored && expandsAtLoad(encoding, weight)};
    }

    const Tier* encodedTier(size_t index, const Plan& plan) const override
    {
        const Weight& weight = m_weights[index];
        const bool followsCompute = !plan.tensors[index].tier && weight.elementType == TensorProto::FLOAT
            && weight.whyUntouchable.empty() && !weight.keepsPrecision;
        return followsCompute && plan.options.compute == Compute::Fp16 ? &m_fp16 : Model::encodedTier(index, plan);
    }

    std::vector<PresetChoice> choose(const Preset& preset, const PlanOptions& options) const override
    {
        std::vector<PresetChoice> choices(tensors().size());
        if (!preset.name.starts_with('q'))
            return choices;
        const Tier& wanted = tierNamed(family(), preset.name.substr(0, 2));
        const Tier& bytes = tierNamed(family(), "q8");
        for (size_t index = 0; index < choices.size(); ++index) {
            const Tensor& tensor = tensors()[index];
            const Weight& weight = m_weights[index];
            if (!tensor.isAdjustable())
                continue;
            const uint64_t size = offer(index, wanted, options).bytes;
            const uint64_t byteSize = offer(index, bytes, options).bytes;
            // A constant that is added or compared, such as a mask or a table of angles, is not a layer's weight.
            if (weight.count(Use::Kind::Other) == weight.uses.size() && !weight.feedsProduct)
                choices[index] = {&wanted, nullptr, "it is not the weight of a product, a convolution or a lookup"};
            else if (weight.keepsPrecision || std::min(size, byteSize) >= tensor.bytes
                     || (tensor.weights() < kLeastPresetWeights && weight.count(Use::Kind::Product) == 0))
                choices[index] = {&wanted, nullptr, "it is too small or too sensitive to gain from it"};
            else if (size > byteSize)
                choices[index] = {&wanted, &bytes,
                                  fmt::format("its rows of {} would be mostly padding", tensor.extents.columns)};
            else
                choices[index] = {&wanted, &wanted};
        }
        return choices;
    }

    std::string defaultFileName(const Preset* preset, double /*bitsPerWeight*/) const override
    {
        return fileNameFor(mainFile(), preset ? preset->name : "");
    }

    Layout layout(const Plan& plan, const Preset* /*preset*/, const std::filesystem::path& output) const override
    {
        std::vector<WeightChange> changes;
        for (size_t index = 0; index < tensors().size(); ++index) {
            if (const Tier* tier = encodedTier(index, plan))
                changes.push_back({index, tensors()[index], m_weights[index], *tier});
        }
        Layout layout;
        Skeleton skeleton = m_skeleton;
        if (!changes.empty()) {
            GraphEditor editor(skeleton);
            encodeWeights(editor, changes, plan.options);
            if (plan.options.compute == Compute::Fp16) {
                convertToHalfCompute(editor);
                layout.notes.emplace_back("fp16 arithmetic can overflow on WebGPU, and a run on the CPU does not show "
                                          "it: try the model there.");
            }
            editor.finish();
        }
        layout.files = layOutFiles(skeleton, output);
        return layout;
    }

    std::optional<Counterpart> counterpartOf(const Tensor& original) const override
    {
        return find(original.id) ? Model::counterpartOf(original) : quantisedCounterpart(*this, original);
    }

    std::vector<MemoryPart> memoryParts(const Plan& plan, uint64_t /*contextTokens*/) const override
    {
        std::vector<MemoryPart> parts{{"weights as stored"}, {"weights expanded at load"}};
        for (size_t index = 0; index < tensors().size(); ++index) {
            const Tier* tier = encodedTier(index, plan);
            const Offer stored = tier ? offer(index, *tier, plan.options) : Offer{.bytes = tensors()[index].bytes};
            const bool isWide =
                plan.options.compute == Compute::Fp32 && m_weights[index].elementType == TensorProto::FLOAT;
            parts[stored.expandsAtLoad ? 1 : 0].bytes +=
                stored.expandsAtLoad ? tensors()[index].weights() * (isWide ? 4 : 2) : stored.bytes;
        }
        std::erase_if(parts, [](const MemoryPart& part) { return part.bytes == 0; });
        return parts;
    }

    std::string loadLine(const std::filesystem::path& file, size_t fileCount) const override
    {
        // A config.json written for a source with external data would otherwise ask for files that do not exist.
        return transformersLine(file, fileCount > 1 || files().size() > 1 ? static_cast<int>(fileCount) - 1 : -1);
    }

private:
    Skeleton m_skeleton;
    std::vector<Weight> m_weights;
    int64_t m_opset;
    const Tier& m_fp32 = tierNamed(TierFamily::Onnx, "fp32");
    const Tier& m_fp16 = tierNamed(TierFamily::Onnx, "fp16");
    /// Each codec as a graph of 16-bit floats sees it.
    std::map<std::pair<const Codec*, int>, CodecPtr> m_narrowed;
};

std::vector<MetadataEntry> metadataOf(const ModelProto& model)
{
    std::vector<MetadataEntry> entries{{"ir_version", std::to_string(model.ir_version())}};
    const auto add = [&](const std::string& key, const std::string& value) {
        if (!value.empty())
            entries.push_back({printable(key), printable(value)});
    };
    for (const auto& opset : model.opset_import())
        add("opset " + (opset.domain().empty() ? "ai.onnx" : opset.domain()), std::to_string(opset.version()));
    add("producer_name", model.producer_name());
    add("producer_version", model.producer_version());
    add("doc_string", model.doc_string());
    add("nodes", std::to_string(model.graph().node_size()));
    for (const auto& input : model.graph().input())
        add("input " + input.name(), elementTypeName(input.type().tensor_type().elem_type()));
    for (const auto& output : model.graph().output())
        add("output " + output.name(), elementTypeName(output.type().tensor_type().elem_type()));
    for (const auto& property : model.metadata_props())
        add(property.key(), property.value());
    return entries;
}

} // namespace

ModelPtr open(const InputFilePtr& file, const std::filesystem::path& path)
{
    Skeleton skeleton = Skeleton::read(file);
    Model::Contents contents{path, openExternalData(skeleton, file->path())};
    contents.files.insert(contents.files.begin(), file);
    for (const auto& companion : companionsInFolder(path))
        contents.companions.push_back(std::make_shared<InputFile>(companion));
    auto [tensors, weights] = findWeights(skeleton, file->path());
    contents.tensors = std::move(tensors);
    contents.metadata = metadataOf(skeleton.model);
    return std::make_shared<OnnxModel>(std::move(contents), std::move(skeleton), std::move(weights));
}

} // namespace tierscope::onnx
