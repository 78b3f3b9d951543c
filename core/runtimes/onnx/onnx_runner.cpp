#include "runtimes/onnx/onnx_runner.h"

#include "base/hash.h"
#include "platform/child_process.h"
#include "runtimes/built_in.h"
#include "runtimes/onnx/onnx_capturer.h"
#include "runtimes/onnx/python_environment.h"
#include "runtimes/onnx/script_jobs.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace tierscope {
namespace {

class OnnxRunner final : public Runner {
public:
    OnnxRunner(const Source& source, const RunnerOptions& options, const Task& task)
        : m_jobs(source, options)
        , m_python(findRunnerPython(task))
        , m_process({m_python.string(), "-c", std::string(onnxRunnerScript())}, "/")
        , m_identity(
              fmt::format("{} {}{}", hashText(onnxRunnerScript()), receive(m_python, task).dump(), m_jobs.identity()))
    {
    }

    std::string identity() const override { return m_identity; }

    RunFacts run(const RunRequest& request, const Task& task) override
    {
        nlohmann::json job = m_jobs.jobFor(request.model, request.name, request.workload, task);
        job["output"] = pathForScript(request.output);
        m_process.writeLine(lineForScript(job), task.stop);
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

    ScriptJobs m_jobs;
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
    static const Runtime runtime{"ONNX Runtime", true, makeOnnxRunner, makeOnnxCapturer};
    return runtime;
}

} // namespace tierscope
