#include "runtimes/onnx/script_jobs.h"

#include "base/built_in.h"
#include "base/hash.h"
#include "base/text.h"
#include "model/layout_writer.h"
#include "platform/local_file.h"
#include "platform/model_stores.h"
#include "platform/output_file.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

/// Where the files around a graph may be, from the graph's own folder. Any other parent may be another model's.
std::vector<std::filesystem::path> placesAround(const std::filesystem::path& graph)
{
    const auto folder = (isOnHub(graph) ? graph : std::filesystem::absolute(graph)).lexically_normal().parent_path();
    if (equalsIgnoringCase(folder.filename().string(), "onnx"))
        return {"", ".."};
    return folder.parent_path().filename() == "onnx" ? std::vector<std::filesystem::path>{"", "../.."}
                                                     : std::vector<std::filesystem::path>{""};
}

/// Empty if there is none.
std::filesystem::path fileNear(const std::filesystem::path& graph, const char* name)
{
    for (const std::filesystem::path& place : placesAround(graph)) {
        if (auto path = (std::filesystem::absolute(graph).parent_path() / place / name).lexically_normal();
            nameIsTaken(path))
            return path;
    }
    return {};
}

/// The same for a source's graph, which may be on the Hub.
InputFilePtr fileNear(const InputFile& graph, const char* name)
{
    if (!isOnHub(graph.location())) {
        const std::filesystem::path path = fileNear(graph.location(), name);
        return path.empty() ? nullptr : std::make_shared<LocalFile>(path);
    }
    for (const std::filesystem::path& place : placesAround(graph.location())) {
        if (InputFilePtr file = graph.beside(place / name))
            return file;
    }
    return nullptr;
}

std::vector<uint8_t> bytesOfText(const std::string& text)
{
    return {text.begin(), text.end()};
}

} // namespace

nlohmann::json pathForScript(const std::filesystem::path& path)
{
    return bytesOfText(path.empty() ? "" : std::filesystem::absolute(path).string());
}

std::string lineForScript(const nlohmann::json& job)
{
    return job.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

ScriptJobs::ScriptJobs(const Source& source, const RunnerOptions& options)
    : m_source(source)
{
    uint64_t hash = 0;
    for (const auto& [name, text] : onnxScripts()) {
        writeWholeFile(m_folder.path() / name, text);
        hash = hashText(text, hash);
    }
    m_identity = std::to_string(hash);
    const InputFile& graph = *source.files().front();
    const InputFilePtr tokenizer =
        options.tokenizer.empty() ? fileNear(graph, "tokenizer.json") : std::make_shared<LocalFile>(options.tokenizer);
    m_files["tokenizer.json"] = adopt(tokenizer);
    for (const char* name : {"tokenizer_config.json", "chat_template.jinja"})
        m_files[name] = adopt(tokenizer ? fileNear(*tokenizer, name) : nullptr);
    for (const char* name : {"slot_map.json", "config.json", "generation_config.json", "preprocessor_config.json",
                             "processor_config.json", "vocab.json", "1_Pooling/config.json"})
        m_files[name] = adopt(fileNear(graph, name));
}

std::filesystem::path ScriptJobs::adopt(const InputFilePtr& file)
{
    m_identity += file ? " " + file->identity() : " -";
    if (!file || !file->localPath().empty())
        return file ? file->localPath() : std::filesystem::path();
    auto copy = m_folder.path() / fmt::format("{}-{}", m_files.size(), file->location().filename().string());
    writeCopy(file, copy);
    return copy;
}

std::vector<std::string> ScriptJobs::commandFor(const std::filesystem::path& python, const char* script) const
{
    return {python.string(), "-B", std::filesystem::absolute(m_folder.path() / script).string()};
}

nlohmann::json ScriptJobs::graphsOf(const RunRequest& request) const
{
    std::vector<std::filesystem::path> graphs =
        request.version ? request.version->graphFiles() : m_source.graphFilesBeside(request.model);
    if (graphs.size() != m_source.graphFiles().size())
        failOn(request.name,
               fmt::format("it has {} and the original has {}, so it is not a version of it",
                           countOf(graphs.size(), "graph"), m_source.graphFiles().size()));
    nlohmann::json spelt = nlohmann::json::array({pathForScript(request.model)});
    for (const std::filesystem::path& graph : std::span(graphs).subspan(1))
        spelt.push_back(pathForScript(request.model.parent_path() / graph.filename()));
    return spelt;
}

nlohmann::json ScriptJobs::jobFor(const char* action, const RunRequest& request, const Task& task) const
{
    static constexpr std::array kinds{"text", "questions", "inputs", "images", "audio"};
    const Workload& workload = request.workload;
    if (workload.isWords() && m_files.at("tokenizer.json").empty())
        failOn(request.name, "there is no tokenizer.json beside it", Remedy::NameTokenizer);
    const auto& [size, mean, deviation, sampleRate] = workload.preparation;
    nlohmann::json job{
        {"action", action},
        {"kind", kinds[static_cast<size_t>(workload.kind)]},
        {"folder", pathForScript(workload.path)},
        {"output", pathForScript(request.output)},
        {"reference", pathForScript(request.reference)},
        {"threads", task.threads},
        {"text", workload.text},
        {"passages", workload.passages},
        {"pairs", nlohmann::json::array()},
        {"chats", workload.chats},
        {"reply_tokens", workload.replyTokens},
        {"context", workload.length.context},
        {"chunks", workload.length.chunks},
        {"prompts", nlohmann::json::array()},
        {"samples", nlohmann::json::array()},
        {"most_samples", workload.mostSamples},
        {"preparation", {{"size", size}, {"mean", mean}, {"deviation", deviation}, {"sample_rate", sampleRate}}}};
    for (const auto& [name, path] : m_files)
        job["files"][name] = pathForScript(path);
    if (const std::filesystem::path own = fileNear(request.model, "slot_map.json"); !own.empty())
        job["files"]["slot_map.json"] = pathForScript(own);
    for (const Search& search : workload.searches) {
        for (const std::string& passage : search.passages)
            job["pairs"].push_back(nlohmann::json::array({search.query, passage}));
    }
    for (const Prompt& prompt : workload.prompts)
        job["prompts"].push_back(nlohmann::json::array({prompt.text, prompt.order.size()}));
    for (const std::filesystem::path& sample : workload.samples)
        job["samples"].push_back(bytesOfText(sample.string()));
    return job;
}

} // namespace tierscope
