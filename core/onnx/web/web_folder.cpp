#include "onnx/web/web_folder.h"

#include "base/error.h"
#include "base/text.h"
#include "onnx/file/external_data.h"
#include "onnx/web/graph_names.h"
#include "onnx/web/web_config.h"
#include "onnx/weights/naming.h"
#include "platform/local_file.h"
#include "storage/json_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tierscope::onnx {
namespace {

namespace fs = std::filesystem;

constexpr const char* kConfigName = "config.json";
constexpr size_t kMostChunks = 100;

bool isSameFolder(const fs::path& left, const fs::path& right)
{
    std::error_code ignored;
    return fs::equivalent(tidy(left), tidy(right), ignored);
}

/// One value if all graphs have the same, and otherwise an object by base name.
std::string perGraph(const std::vector<GraphPaths>& graphs, const std::function<std::string(const GraphPaths&)>& value)
{
    std::vector<std::string> entries;
    bool varies = false;
    for (const GraphPaths& graph : graphs) {
        varies |= value(graph) != value(graphs.front());
        entries.push_back(javaScriptQuoted(variantOf(graph.front()).base) + ": " + value(graph));
    }
    return varies ? fmt::format("{{ {} }}", fmt::join(entries, ", ")) : value(graphs.front());
}

std::string dtypeOf(const GraphPaths& graph)
{
    const std::string_view dtype = variantOf(graph.front()).dtype;
    return std::string(dtype.empty() ? "fp32" : dtype);
}

bool hasUsualChunks(const GraphPaths& graph)
{
    size_t chunk = 0;
    return std::ranges::all_of(graph.begin() + 1, graph.end(), [&](const fs::path&) {
        return std::ranges::count(graph, chunkPath(graph.front(), chunk++)) > 0;
    });
}

/// ONNX Runtime's session options for a graph with data files, which a page fetches from below `base`.
std::string externalDataOption(const GraphPaths& graph, const fs::path& base)
{
    std::vector<std::string> entries;
    for (const fs::path& data : std::span(graph).subspan(1))
        entries.push_back(fmt::format(
            "{{ path: {}, data: {} }}",
            javaScriptQuoted(tidy(data).lexically_relative(tidy(graph.front().parent_path())).generic_string()),
            javaScriptQuoted((base.empty() ? tidy(data) : tidy(data).lexically_relative(base)).generic_string())));
    return fmt::format("{{ externalData: [{}] }}", fmt::join(entries, ", "));
}

/// For onnxruntime-web itself, since transformers.js loads nothing without a config.json.
std::string sessionLine(const std::vector<GraphPaths>& graphs)
{
    std::vector<std::string> sessions;
    sessions.reserve(graphs.size());
    for (const GraphPaths& graph : graphs)
        sessions.push_back(fmt::format("await ort.InferenceSession.create({}{})",
                                       javaScriptQuoted(tidy(graph.front()).string()),
                                       graph.size() > 1 ? ", " + externalDataOption(graph, {}) : ""));
    return sessions.size() == 1 ? sessions.front() : fmt::format("[{}]", fmt::join(sessions, ", "));
}

} // namespace

WebFolder::WebFolder(const FileTree& tree, const fs::path& opened, const std::vector<GraphPaths>& graphs,
                     const GraphProto& main)
    : m_graphs(graphs)
    , m_givesLogits(
          std::ranges::any_of(main.output(), [](const auto& output) { return output.name().ends_with("logits"); }))
{
    for (const auto& input : main.input()) {
        if (input.name().starts_with("past_key_values")) {
            m_hasCache = true;
            m_hasHalfCache |= input.type().tensor_type().elem_type() == TensorProto::FLOAT16;
        }
    }
    if (!tree.isFolder(opened))
        return;
    m_folder = pageRootOf(tree, opened);
    m_hasPreprocessor = tree.isFile(m_folder / "preprocessor_config.json");
    const InputFilePtr config = tree.find(m_folder / kConfigName);
    try {
        m_config = config ? parseJson(readText(*config), config->location()) : nlohmann::json::object();
        if (!m_config.is_object())
            failOn(m_folder / kConfigName, "this is not a JSON object");
    } catch (const ReadError&) {
        throw;
    } catch (const Error& error) {
        m_notes.push_back(fmt::format("{} A page cannot load the folder until that is mended.", error.what()));
    }
    std::vector<const char*> names{kConfigName, "tokenizer.json", "tokenizer_config.json", "preprocessor_config.json"};
    if (m_hasCache || contains(modelClass(), "Seq") || modelClass().ends_with("CausalLM"))
        names.push_back("generation_config.json");
    // Without one, as in wav2vec2's folders, these are the tokenizer.
    if (!tree.isFile(m_folder / "tokenizer.json"))
        names.insert(names.end(),
                     {"vocab.json", "vocab.txt", "merges.txt", "added_tokens.json", "special_tokens_map.json",
                      "tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "source.spm", "target.spm"});
    // Only the processors of multimodal models fetch these.
    if (tree.isFile(m_folder / "processor_config.json"))
        names.insert(names.end(), {"processor_config.json", "chat_template.jinja"});
    for (const char* name : names) {
        if (InputFilePtr file = tree.find(m_folder / name))
            m_companions.push_back(std::move(file));
    }
}

bool WebFolder::hasConfig() const
{
    return !m_companions.empty() && m_companions.front()->location().filename() == kConfigName;
}

bool WebFolder::isNewFolder(const fs::path& main) const
{
    const fs::path place = tidy(main.parent_path());
    return hasConfig() && place.filename() == "onnx" && !isSameFolder(place.parent_path(), m_folder);
}

std::string WebFolder::usualName(std::string_view preset) const
{
    // Only a lone graph can be loaded under a name of its own, but several can be from a subfolder.
    const fs::path& source = m_graphs.front().front();
    return preset.empty() && m_graphs.size() > 1 ? "mixed/" + fileNameFor(source, "fp32") : fileNameFor(source, preset);
}

fs::path WebFolder::mainPathFor(const fs::path& output, std::string_view preset) const
{
    const fs::path& source = m_graphs.front().front();
    const bool namesFolder = !output.has_filename()
        || ((hasConfig() || m_graphs.size() > 1) && !equalsIgnoringCase(output.extension().string(), ".onnx"));
    if (!namesFolder)
        return output;
    if (output.empty()
        || (!m_folder.empty() && (isSameFolder(output, m_folder) || isSameFolder(output, source.parent_path()))))
        return source.parent_path() / usualName(preset);
    if (!hasConfig())
        return output / usualName(preset);
    // A mix takes the name that a page asks for when it is told nothing.
    return (tidy(output).filename() == "onnx" ? output : output / "onnx")
        / fileNameFor(source, preset.empty() ? "q8" : preset);
}

std::vector<fs::path> WebFolder::pathsBeside(const fs::path& main) const
{
    std::vector<fs::path> paths{main};
    const std::string base = variantOf(m_graphs.front().front()).base;
    const std::string name = main.filename().string();
    if (m_graphs.size() > 1 && !name.starts_with(base))
        failOn(main, fmt::format("the model has {} graphs, so name a folder to write them to", m_graphs.size()));
    for (const GraphPaths& graph : std::span(m_graphs).subspan(1))
        paths.push_back(main.parent_path() / (variantOf(graph.front()).base + name.substr(base.size())));
    return paths;
}

std::string WebFolder::modelClass() const
{
    const nlohmann::json names =
        m_config.is_object() ? m_config.value("architectures", nlohmann::json()) : nlohmann::json();
    if (!m_givesLogits || !names.is_array() || names.empty() || !names.front().is_string())
        return "AutoModel";
    const auto name = names.front().get<std::string>();
    const auto hasGraph = [&](std::string_view base) {
        return std::ranges::any_of(m_graphs,
                                   [&](const GraphPaths& graph) { return variantOf(graph.front()).base == base; });
    };
    if (name.ends_with("LMHeadModel"))
        return "AutoModelForCausalLM";
    if (name == "VisionEncoderDecoderModel")
        return "AutoModelForVision2Seq";
    if (hasGraph("embed_tokens") && (hasGraph("vision_encoder") || hasGraph("audio_encoder")))
        return hasGraph("vision_encoder") ? "AutoModelForImageTextToText" : "AutoModelForAudioTextToText";
    if (hasGraph("encoder_model"))
        return m_hasPreprocessor ? "AutoModelForSpeechSeq2Seq" : "AutoModelForSeq2SeqLM";
    for (const char* task : {"ForCausalLM", "ForMaskedLM", "ForSequenceClassification", "ForTokenClassification",
                             "ForQuestionAnswering", "ForImageClassification", "ForObjectDetection",
                             "ForSemanticSegmentation", "ForAudioClassification", "ForCTC"}) {
        if (name.ends_with(task))
            return fmt::format("AutoModel{}", task);
    }
    return "AutoModel";
}

std::string WebFolder::dataOption(const std::vector<GraphPaths>& graphs, const fs::path& folder) const
{
    const auto hasData = [](const GraphPaths& graph) { return graph.size() > 1; };
    if (graphs.size() == 1 && !hasUsualChunks(graphs.front())) {
        return fmt::format(", use_external_data_format: false, session_options: {}",
                           externalDataOption(graphs.front(), folder));
    }
    // A config.json that was written for other files would ask for data that is not there.
    if (std::ranges::none_of(graphs, hasData) && std::ranges::none_of(m_graphs, hasData)
        && !declaresDataFiles(m_config))
        return {};
    return ", use_external_data_format: " + perGraph(graphs, [&](const GraphPaths& graph) {
               return hasData(graph) ? std::to_string(graph.size() - 1) : "false";
           });
}

std::string WebFolder::loadLine(const std::vector<GraphPaths>& graphs, bool configFits) const
{
    const fs::path& main = graphs.front().front();
    std::string options =
        "dtype: " + perGraph(graphs, [](const GraphPaths& graph) { return javaScriptQuoted(dtypeOf(graph)); });
    const VariantName name = variantOf(main);
    if (const std::string base = name.dtype.empty() ? main.stem().string() : name.base;
        graphs.size() == 1 && base != "model")
        options += ", model_file_name: " + javaScriptQuoted(base);

    const fs::path place = tidy(main.parent_path());
    const fs::path within = m_folder.empty() ? fs::path() : place.lexically_relative(tidy(m_folder));
    fs::path folder = place.filename() == "onnx" ? place.parent_path() : place;
    if (!within.empty() && *within.begin() != ".." && !isNewFolder(main))
        folder = tidy(m_folder);
    if (!configFits && (!LocalTree().isFile(folder / kConfigName) || main.extension() != ".onnx"))
        return sessionLine(graphs);
    if (const std::string subfolder = place.lexically_relative(folder).generic_string(); subfolder != "onnx")
        options += ", subfolder: " + javaScriptQuoted(subfolder == "." ? "" : subfolder);
    if (!configFits)
        options += dataOption(graphs, folder);
    return fmt::format("await {}.from_pretrained({}, {{ {} }})", modelClass(), javaScriptQuoted(folder.string()),
                       options);
}

Segment WebFolder::configFor(const fs::path& folder, const std::vector<GraphPaths>& graphs) const
{
    if (!m_config.is_object())
        throw Error(m_notes.front());
    VariantKeys variant{.hasHalfCache = m_hasHalfCache};
    if (const VariantName name = variantOf(graphs.front().front());
        name.base == variantOf(m_graphs.front().front()).base)
        variant.dtype = name.dtype;
    for (const GraphPaths& graph : graphs)
        variant.chunks.emplace_back(graph.front().filename().string(), graph.size() - 1);
    // A folder may gather several variants, each with its own keys.
    nlohmann::json earlier;
    try {
        if (LocalTree().isFile(folder / kConfigName))
            earlier = readJsonFile(folder / kConfigName);
    } catch (const Error&) {
        earlier = nullptr;
    }
    return jsonText(withVariant(describesSameModel(earlier, m_config) ? earlier : withoutVariants(m_config), variant));
}

void WebFolder::complete(Layout& layout, const std::vector<GraphPaths>& graphs) const
{
    const fs::path& main = graphs.front().front();
    const bool isReady = isNewFolder(main);
    layout.loadLine = loadLine(graphs, isReady);
    if (isReady || graphs.size() > 1)
        layout.folder = main.parent_path();
    if (isReady) {
        const fs::path place = main.parent_path();
        const fs::path folder = place.filename() == "onnx" ? place.parent_path() : tidy(place).parent_path();
        for (const InputFilePtr& file : m_companions)
            layout.companions.emplace_back(folder / file->location().filename())
                .append(file == m_companions.front() ? configFor(folder, graphs) : Extent{file, 0, file->size()});
    } else if (const std::string dtype = dtypeOf(graphs.front());
               m_hasCache && hasConfig() && declaresHalfCache(m_config, dtype) != m_hasHalfCache) {
        layout.notes.push_back(fmt::format("The KV cache is {}, and transformers.js 3 expects otherwise from the "
                                           "kv_cache_dtype in config.json: change that, or export to a new folder.",
                                           m_hasHalfCache ? "fp16" : "fp32"));
    }
    for (const GraphPaths& graph : graphs) {
        if (graph.size() > kMostChunks + 1)
            layout.notes.push_back(fmt::format("{} has {} data files, and transformers.js loads {} at most.",
                                               printable(graph.front().filename().string()), graph.size() - 1,
                                               kMostChunks));
    }
}

} // namespace tierscope::onnx
