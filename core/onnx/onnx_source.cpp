#include "onnx/onnx_source.h"

#include "base/glob.h"
#include "base/text.h"
#include "onnx/file/element_types.h"
#include "onnx/operators.h"
#include "onnx/web/graph_names.h"
#include "onnx/web/runtime_needs.h"
#include "onnx/weights/naming.h"
#include <set>

namespace tierscope::onnx {
namespace {

GraphPaths pathsOf(const GraphFile& graph)
{
    GraphPaths paths;
    for (const InputFilePtr& file : graph.files())
        paths.push_back(file->location());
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

/// Those that there are for each layer, such as the cache's, count as one.
void addEnds(const google::protobuf::RepeatedPtrField<::onnx::ValueInfoProto>& ends, const GraphProto& graph,
             std::vector<std::string>& names)
{
    std::set<std::string_view> weights;
    for (const TensorProto& initializer : graph.initializer())
        weights.insert(initializer.name());
    for (const auto& end : ends) {
        const bool isCache = end.name().starts_with("past_key_values") || end.name().starts_with("present");
        const bool isNumbered = globMatches("?*.[0-9]", end.name()) || globMatches("?*.[0-9][0-9]", end.name());
        const std::string name = isCache
            ? "KV cache"
            : printable(end.name().substr(0, isNumbered ? end.name().rfind('.') : std::string::npos));
        if (!weights.contains(end.name()) && names.size() < 100 && std::ranges::count(names, name) == 0)
            names.push_back(name);
    }
}

Outline outlineOf(const std::deque<GraphFile>& graphs, const nlohmann::json& config)
{
    const auto figure = [&](std::initializer_list<const char*> keys) {
        for (const char* key : keys) {
            if (const auto found = config.find(key); found != config.end() && found->is_number_unsigned())
                return found->get<uint64_t>();
        }
        return uint64_t{0};
    };
    const auto type = config.find("model_type");
    Outline outline{type != config.end() && type->is_string() ? printable(type->get<std::string>()) : "",
                    figure({"max_position_embeddings", "n_positions", "max_target_positions"}), figure({"vocab_size"}),
                    figure({"num_experts_per_tok"})};
    // The first graph gives the model's outputs, and the others feed it.
    for (size_t number = graphs.size(); number-- > 0;)
        addEnds(graphs[number].skeleton().root(0).input(), graphs[number].skeleton().root(0), outline.inputs);
    addEnds(graphs.front().skeleton().root(0).output(), graphs.front().skeleton().root(0), outline.outputs);
    return outline;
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

OnnxSource::OnnxSource(Contents contents, std::deque<GraphFile> graphs, WebFolder webFolder)
    : Source(std::move(contents))
    , m_graphs(std::move(graphs))
    , m_webFolder(std::move(webFolder))
{
}

const GraphFile& OnnxSource::graphOf(size_t tensor) const
{
    return *std::ranges::find_if(
        m_graphs, [&](const GraphFile& graph) { return tensor < graph.firstTensor() + graph.tensorCount(); });
}

std::optional<Counterpart> OnnxSource::counterpartOf(const Tensor& original) const
{
    const Tensor* tensor = m_counterparts.find(original);
    if (!tensor)
        return std::nullopt;
    const size_t index = indexOf(*tensor);
    const GraphFile& graph = graphOf(index);
    const Weight& weight = graph.weight(index);
    const PackedWeight* packed = graph.packed(index);
    // A quantiser may store a layer's matrix the other way round, and its output channels are rows all the same.
    const bool hasChannels =
        weight.hasKnownChannels || weight.count(Use::Kind::Product) + weight.count(Use::Kind::Lookup) > 0;
    const bool goesByRows = tensor->extents == original.extents && hasChannels
        && (packed || !weight.aliases.empty() || tensor->shape != original.shape);
    if (!goesByRows && !packed && tensor->shape != original.shape)
        return std::nullopt;
    Tensor cut = original;
    cut.storage.transposed = (goesByRows ? *tensor : original).storage.transposed;
    const size_t blockSize =
        packed && packed->main().quantisation.codes != "nvfp4" ? packed->main().quantisation.blockSize : 0;
    const bool isReadable = tensor->isDecodable() && (!weight.scatteredChannels || tensor->extents == original.extents);
    return Counterpart{tensor->type, packed ? graph.nearestTier(index) : tensor->tier, tensor->bytes,
                       isReadable ? readerLike(*tensor, cut) : nullptr,
                       std::ranges::count(kBlockSizes, blockSize) > 0 ? std::optional(blockSize) : std::nullopt};
}

OperatorGraph OnnxSource::operatorGraph() const
{
    OperatorGraph graph;
    graph.readers.resize(tensors().size());
    for (const GraphFile& file : m_graphs)
        addOperators(file, tensors(), graph);
    return graph;
}

std::string OnnxSource::loadLine() const
{
    return m_webFolder.loadLine(pathsOf(m_graphs));
}

std::optional<RuntimeDownload> OnnxSource::runtime() const
{
    RuntimeNeeds needs;
    for (const GraphFile& graph : m_graphs)
        needs.add(graph.skeleton());
    return needs.result();
}

std::vector<std::filesystem::path> OnnxSource::graphFiles() const
{
    std::vector<std::filesystem::path> paths;
    std::ranges::transform(m_graphs, std::back_inserter(paths), &GraphFile::path);
    return paths;
}

std::vector<std::filesystem::path> OnnxSource::graphFilesBeside(const std::filesystem::path& main) const
{
    return m_webFolder.pathsBeside(main);
}

std::vector<TappedModel> OnnxSource::tapped(const std::filesystem::path& folder) const
{
    std::vector<TappedModel> graphs;
    graphs.reserve(m_graphs.size());
    for (const GraphFile& graph : m_graphs)
        graphs.push_back(graph.tapped(tensors(), folder / (std::to_string(graphs.size()) + ".onnx")));
    return graphs;
}

std::unique_ptr<OnnxSource> readSource(const std::vector<InputFilePtr>& graphs, const FileTree& tree,
                                       const std::filesystem::path& place, const std::filesystem::path& name)
{
    Source::Contents contents{name};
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
        addMetadata(graph.skeleton().model, graphs.size() > 1 ? file->location().filename().string() + ": " : "",
                    contents.metadata);
    }
    WebFolder webFolder(tree, place, pathsOf(opened), opened.front().skeleton().model.graph());
    contents.companions = webFolder.companions();
    contents.outline = outlineOf(opened, webFolder.config());
    std::ranges::copy(webFolder.notes(), std::back_inserter(contents.notes));
    return std::make_unique<OnnxSource>(std::move(contents), std::move(opened), std::move(webFolder));
}

} // namespace tierscope::onnx
