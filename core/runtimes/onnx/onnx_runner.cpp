#include "runtimes/onnx/onnx_runner.h"

#include "base/hash.h"
#include "base/text.h"
#include "platform/child_process.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include "runtimes/built_in.h"
#include "runtimes/onnx/python_environment.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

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

/// Paths need not be UTF-8, which JSON must be.
nlohmann::json bytesOf(const std::filesystem::path& path)
{
    const std::string text = path.empty() ? "" : std::filesystem::absolute(path).string();
    return std::vector<uint8_t>(text.begin(), text.end());
}

class OnnxRunner final : public Runner {
public:
    OnnxRunner(const Source& source, const RunnerOptions& options, const Task& task)
        : m_tokenizer(options.tokenizer.empty() ? fileNear(source.mainFile(), "tokenizer.json") : options.tokenizer)
        , m_slotMap(fileNear(source.mainFile(), "slot_map.json"))
        , m_python(findRunnerPython(task))
        , m_process({m_python.string(), "-c", std::string(onnxRunnerScript())}, "/")
        , m_identity(fmt::format("{} {}", hashText(onnxRunnerScript()), receive(m_python, task).dump()))
    {
        for (const std::filesystem::path& path : {m_tokenizer, m_slotMap})
            m_identity += path.empty() ? " -" : " " + LocalFile(path).identity();
    }

    std::string identity() const override { return m_identity; }

    RunFacts run(const RunRequest& request, const Task& task) override
    {
        static constexpr std::array kinds{"text", "questions", "inputs"};
        const Workload& workload = request.workload;
        if (workload.kind != Workload::Kind::Inputs && m_tokenizer.empty())
            failOn(
                request.name,
                "there is no tokenizer.json beside it, so name one with --tokenizer, or give --inputs as .npy files");
        const std::filesystem::path ownSlotMap = fileNear(request.model, "slot_map.json");
        nlohmann::json job{{"kind", kinds[static_cast<size_t>(workload.kind)]},
                           {"model", bytesOf(request.model)},
                           {"output", bytesOf(request.output)},
                           {"tokenizer", bytesOf(m_tokenizer)},
                           {"slot_map", bytesOf(ownSlotMap.empty() ? m_slotMap : ownSlotMap)},
                           {"folder", bytesOf(workload.path)},
                           {"threads", task.threads},
                           {"text", workload.text},
                           {"passages", workload.passages},
                           {"context", workload.length.context},
                           {"chunks", workload.length.chunks},
                           {"prompts", nlohmann::json::array()}};
        for (const Prompt& prompt : workload.prompts)
            job["prompts"].push_back(nlohmann::json::array({prompt.text, prompt.order.size()}));
        m_process.writeLine(job.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace), task.stop);
        for (;;) {
            const nlohmann::json reply = receive(request.name, task);
            if (!reply.contains("progress"))
                return {reply.value("tokens_per_second", double{NAN})};
            task.report(reply["progress"]);
        }
    }

private:
    nlohmann::json receive(const std::filesystem::path& name, const Task& task)
    {
        while (const std::optional<std::string> line = m_process.readLine(task.stop)) {
            nlohmann::json reply = nlohmann::json::parse(*line, nullptr, false);
            if (reply.contains("error"))
                failOn(name, reply["error"].get<std::string>());
            // Anything else is a library's chatter.
            if (reply.is_object())
                return reply;
        }
        failOn(name, "the ONNX runner's " + m_process.describeEnd());
    }

    std::filesystem::path m_tokenizer;
    std::filesystem::path m_slotMap;
    std::filesystem::path m_python;
    ChildProcess m_process;
    std::string m_identity;
};

std::unique_ptr<Runner> makeOnnxRunner(const Source& source, const RunnerOptions& options, const Task& task)
{
    return std::make_unique<OnnxRunner>(source, options, task);
}

} // namespace

const Runtime& onnxRuntime()
{
    static const Runtime runtime{"ONNX Runtime", true, makeOnnxRunner};
    return runtime;
}

} // namespace tierscope
