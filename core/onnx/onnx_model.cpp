#include "onnx/onnx_model.h"

#include "base/text.h"
#include "onnx/counterparts.h"
#include "onnx/element_types.h"
#include "onnx/external_data.h"
#include "onnx/graph_file.h"
#include "onnx/naming.h"
#include "onnx/page.h"
#include "onnx/runtime.h"
#include "tiers/codecs.h"

#include <fmt/format.h>

#include <deque>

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
/// From here on a preset halves even a constant that is no layer's weight.
constexpr uint64_t kLeastHalvedWeights = 1 << 14;

GraphPaths pathsOf(const GraphFile& graph)
{
    GraphPaths paths;
    for (const InputFilePtr& file : graph.files())
        paths.push_back(file->path());
    return paths;
}

std::vector<GraphPaths> pathsOf(const std::deque<GraphFile>& graphs)
{
    std::vector<GraphPaths> paths;
    paths.reserve(graphs.size());
    for (const GraphFile& graph : graphs)
        paths.push_back(pathsOf(graph));
    return paths;
}

class OnnxModel final : public Model {
public:
    OnnxModel(Contents contents, std::deque<GraphFile> graphs, Page page)
        : Model(std::move(contents))
        , m_graphs(std::move(graphs))
        , m_page(std::move(page))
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
        const GraphFile& graph = graphOf(index);
        const Weight& weight = graph.weight(index);
        if (&tier == tensor.tier)
            return {.bytes = tensor.bytes, .copies = true};
        const CodecPtr& codec = tier.codec(family(), options.blockSize);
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

    const Tier* encodedTier(size_t index, const Plan& plan) const override
    {
        if (plan.tensors[index].tier || plan.options.compute != Compute::Fp16)
            return Model::encodedTier(index, plan);
        const Weight& weight = graphOf(index).weight(index);
        return tensors()[index].tier == &m_fp32 && weight.whyUntouchable.empty() && !weight.keepsPrecision ? &m_fp16
                                                                                                           : nullptr;
    }

    std::vector<PresetChoice> choose(const Preset& preset, const PlanOptions& options) const override
    {
        std::vector<PresetChoice> choices(tensors().size());
        for (size_t index = 0; index < choices.size() && preset.name.starts_with('q'); ++index) {
            if (tensors()[index].isAdjustable())
                choices[index] = chooseFor(index, tierNamed(family(), preset.name.substr(0, 2)), options);
        }
        return choices;
    }

    std::filesystem::path outputFile(const std::filesystem::path& output, const Preset* preset,
                                     double /*bitsPerWeight*/) const override
    {
        return m_page.mainPathFor(output, preset ? preset->name : "");
    }

    Layout layout(const Plan& plan, const Preset* /*preset*/, const std::filesystem::path& output) const override
    {
        Tiers encoded(tensors().size());
        for (size_t index = 0; index < encoded.size(); ++index)
            encoded[index] = encodedTier(index, plan);
        Layout layout;
        if (plan.options.compute == Compute::Fp16 && std::ranges::count(encoded, nullptr) < std::ssize(encoded))
            layout.notes.emplace_back("fp16 arithmetic can overflow on WebGPU, and a run on the CPU does not show "
                                      "it: try the model there.");
        const std::vector<std::filesystem::path> paths = m_page.pathsBeside(output);
        std::vector<GraphPaths> written;
        RuntimeNeeds needs;
        for (const GraphFile& graph : m_graphs) {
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
        m_page.complete(layout, written);
        return layout;
    }

    std::optional<Runtime> runtime() const override
    {
        RuntimeNeeds needs;
        for (const GraphFile& graph : m_graphs)
            needs.add(graph.skeleton());
        return needs.result();
    }

    std::optional<Counterpart> counterpartOf(const Tensor& original) const override
    {
        const Tensor* tensor = m_counterparts.find(original);
        if (!tensor)
            return std::nullopt;
        const size_t index = indexOf(*tensor);
        const GraphFile& graph = graphOf(index);
        const Weight& weight = graph.weight(index);
        const PackedWeight* packed = graph.packed(index);
        // A quantiser may store a layer's matrix the other way round, and its output channels are rows all the same.
        const bool goesByRows = tensor->extents == original.extents
            && weight.count(Use::Kind::Product) + weight.count(Use::Kind::Lookup) > 0
            && (packed || !weight.aliases.empty() || tensor->shape != original.shape);
        if (!goesByRows && !packed && tensor->shape != original.shape)
            return std::nullopt;
        Tensor cut = original;
        cut.storage.transposed = (goesByRows ? *tensor : original).storage.transposed;
        const size_t blockSize = packed && packed->main().form.codes != "nvfp4" ? packed->main().form.blockSize : 0;
        return Counterpart{tensor->type, packed ? graph.nearestTier(index) : tensor->tier, tensor->bytes,
                           tensor->isDecodable() ? readerLike(*tensor, cut) : nullptr,
                           std::ranges::count(kBlockSizes, blockSize) > 0 ? std::optional(blockSize) : std::nullopt};
    }

    std::vector<MemoryPart> memoryParts(const Plan& plan, uint64_t /*contextTokens*/) const override
    {
        std::vector<MemoryPart> parts{{"weights as stored"}, {"weights expanded at load"}};
        for (size_t index = 0; index < tensors().size(); ++index) {
            const Tier* tier = encodedTier(index, plan);
            const Offer stored = tier ? offer(index, *tier, plan.options) : asInSource(index);
            const int type = graphOf(index).weight(index).elementType;
            const bool narrows = plan.options.compute == Compute::Fp16 && type == TensorProto::FLOAT;
            parts[stored.expandsAtLoad ? 1 : 0].bytes += stored.expandsAtLoad
                ? tensors()[index].weights() * (narrows ? 2 : elementBits(type) / 8)
                : stored.bytes;
        }
        std::erase_if(parts, [](const MemoryPart& part) { return part.bytes == 0; });
        return parts;
    }

    std::string loadLine() const override { return m_page.loadLine(pathsOf(m_graphs)); }

private:
    const GraphFile& graphOf(size_t tensor) const
    {
        return *std::ranges::find_if(
            m_graphs, [&](const GraphFile& graph) { return tensor < graph.firstTensor() + graph.tensorCount(); });
    }

    /// A tensor that is left alone. A runtime still makes each copy of it, and folds the nodes that decode all of it.
    Offer asInSource(size_t index) const
    {
        const Tensor& tensor = tensors()[index];
        const PackedWeight* packed = graphOf(index).packed(index);
        return {.bytes = tensor.bytes * (1 + tensor.duplicates.size()),
                .expandsAtLoad = packed && packed->expandsAtLoad};
    }

    PresetChoice chooseFor(size_t index, const Tier& wanted, const PlanOptions& options) const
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
            const bool halves = tensor.weights() >= kLeastHalvedWeights && !weight.keepsPrecision
                && tensor.bytes > 2 * tensor.weights();
            return {&wanted, halves ? &m_fp16 : nullptr,
                    "it is not the weight of a product, a convolution or a lookup"};
        }
        if (weight.keepsPrecision || !gains
            || (tensor.weights() < kLeastPresetWeights && weight.count(Use::Kind::Product) == 0))
            return {&wanted, nullptr, "it is too small or too sensitive to gain from it"};
        if (size > byteSize)
            return {&wanted, &m_q8, fmt::format("its rows of {} would be mostly padding", tensor.extents.columns)};
        return {&wanted, &wanted};
    }

    std::deque<GraphFile> m_graphs;
    Page m_page;
    Counterparts m_counterparts{tensors()};
    const Tier& m_q8 = tierNamed(TierFamily::Onnx, "q8");
    const Tier& m_fp32 = tierNamed(TierFamily::Onnx, "fp32");
    const Tier& m_fp16 = tierNamed(TierFamily::Onnx, "fp16");
    /// Each codec as a graph of 16-bit floats sees it.
    std::map<std::pair<const Codec*, int>, CodecPtr> m_narrowed;
};

void addMetadata(const ModelProto& model, const std::string& prefix, std::vector<MetadataEntry>& entries)
{
    const auto add = [&](const std::string& key, const std::string& value) {
        if (!value.empty())
            entries.push_back({printable(prefix + key), printable(value)});
    };
    add("ir_version", std::to_string(model.ir_version()));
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
}

/// "decoder." for decoder_model_merged.onnx, which tells its layers from another graph's.
std::string labelPrefixOf(const GraphFile& graph)
{
    const std::string base = variantOf(graph.path()).base;
    for (const std::string_view ending : {"_model_merged", "_model"}) {
        if (base.ends_with(ending))
            return base.substr(0, base.size() - ending.size()) + ".";
    }
    return base + ".";
}

} // namespace

ModelPtr open(const std::vector<InputFilePtr>& graphs, const std::filesystem::path& path)
{
    Model::Contents contents{path};
    std::deque<GraphFile> opened;
    for (const InputFilePtr& file : graphs) {
        const GraphFile& graph = opened.emplace_back(file, contents.tensors);
        const std::string prefix = graphs.size() > 1 ? labelPrefixOf(graph) : "";
        for (Tensor& tensor : std::span(contents.tensors).subspan(graph.firstTensor())) {
            tensor.file = contents.files.size();
            if (const std::string& label = tensor.label.empty() ? tensor.name : tensor.label;
                !label.starts_with(prefix))
                tensor.label = prefix + label;
        }
        std::ranges::copy(graph.files(), std::back_inserter(contents.files));
        std::ranges::copy(graph.notes(), std::back_inserter(contents.notes));
        addMetadata(graph.skeleton().model, graphs.size() > 1 ? file->path().filename().string() + ": " : "",
                    contents.metadata);
    }
    Page page(path, pathsOf(opened), opened.front().skeleton().model.graph());
    contents.companions = page.companions();
    std::ranges::copy(page.notes(), std::back_inserter(contents.notes));
    return std::make_shared<OnnxModel>(std::move(contents), std::move(opened), std::move(page));
}

} // namespace tierscope::onnx
