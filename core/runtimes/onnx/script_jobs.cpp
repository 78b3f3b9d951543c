#include "runtimes/onnx/script_jobs.h"

#include "model/layout_writer.h"
#include "platform/local_file.h"
#include "platform/model_stores.h"
#include "platform/output_file.h"

namespace tierscope {
namespace {

/// Beside the graph, or above the onnx folder that holds it. Empty if there is none.
std::filesystem::path fileNear(const std::filesystem::path& graph, const char* name)
{
    const auto folder = std::filesystem::absolute(graph).lexically_normal().parent_path();
    for (const auto& place : {folder, folder.parent_path()}) {
        if (nameIsTaken(place / name))
            return place / name;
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
    const InputFilePtr beside = graph.beside(name);
    return beside ? beside : graph.beside(std::filesystem::path("..") / name);
}

} // namespace

nlohmann::json pathForScript(const std::filesystem::path& path)
{
    const std::string text = path.empty() ? "" : std::filesystem::absolute(path).string();
    return std::vector<uint8_t>(text.begin(), text.end());
}

std::string lineForScript(const nlohmann::json& job)
{
    return job.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

ScriptJobs::ScriptJobs(const Source& source, const RunnerOptions& options)
{
    const InputFile& graph = *source.files().front();
    m_tokenizer = adopt(options.tokenizer.empty() ? fileNear(graph, "tokenizer.json")
                                                  : std::make_shared<LocalFile>(options.tokenizer));
    m_slotMap = adopt(fileNear(graph, "slot_map.json"));
}

std::filesystem::path ScriptJobs::adopt(const InputFilePtr& file)
{
    m_identity += file ? " " + file->identity() : " -";
    if (!file || !file->localPath().empty())
        return file ? file->localPath() : std::filesystem::path();
    const auto copy = m_copies.emplace_back().path() / file->location().filename();
    writeCopy(file, copy);
    return copy;
}

nlohmann::json ScriptJobs::jobFor(const std::filesystem::path& model, const std::filesystem::path& name,
                                  const Workload& workload, const Task& task) const
{
    static constexpr std::array kinds{"text", "questions", "inputs"};
    if (workload.kind != Workload::Kind::Inputs && m_tokenizer.empty())
        failOn(name,
               "there is no tokenizer.json beside it, so name one with --tokenizer, or give --inputs as .npy files");
    const std::filesystem::path ownSlotMap = fileNear(model, "slot_map.json");
    nlohmann::json job{{"kind", kinds[static_cast<size_t>(workload.kind)]},
                       {"model", pathForScript(model)},
                       {"tokenizer", pathForScript(m_tokenizer)},
                       {"slot_map", pathForScript(ownSlotMap.empty() ? m_slotMap : ownSlotMap)},
                       {"folder", pathForScript(workload.path)},
                       {"threads", task.threads},
                       {"text", workload.text},
                       {"passages", workload.passages},
                       {"context", workload.length.context},
                       {"chunks", workload.length.chunks},
                       {"prompts", nlohmann::json::array()}};
    for (const Prompt& prompt : workload.prompts)
        job["prompts"].push_back(nlohmann::json::array({prompt.text, prompt.order.size()}));
    return job;
}

} // namespace tierscope
