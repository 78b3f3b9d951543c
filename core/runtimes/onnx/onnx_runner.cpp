#include "runtimes/onnx/onnx_runner.h"

#include "platform/child_process.h"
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
        , m_process(m_jobs.commandFor(m_python, "onnx_runner.py"), "/")
        , m_identity(fmt::format("{} {}", receive(m_python, task).dump(), m_jobs.identity()))
    {
    }

    std::string identity() const override { return m_identity; }

    RunFacts run(const RunRequest& request, const Task& task) override
    {
        return {ask("score", request, nlohmann::json::object(), task).value("tokens_per_second", double{NAN})};
    }

    bool canTimeInPairs() const override { return true; }

    PairedTiming timeInPairs(const RunRequest& original, const RunRequest& other, const Task& task) override
    {
        const nlohmann::json reply = ask("time", other, {{"originals", m_jobs.graphsOf(original)}}, task);
        const auto timed = [&](const char* figure, size_t side) {
            return reply.contains(figure) ? Timed{reply[figure][side][0], reply[figure][side][1]} : Timed();
        };
        return {{timed("latency", 0), timed("generation", 0)},
                {timed("latency", 1), timed("generation", 1)},
                timed("latency", 2)};
    }

    std::string continueText(const RunRequest& request, const std::string& prompt, size_t tokens,
                             const Task& task) override
    {
        return ask("continue", request, {{"prompt", prompt}, {"tokens", tokens}}, task).at("text");
    }

    std::vector<std::string> spell(const RunRequest& request, const std::vector<uint32_t>& tokens,
                                   const Task& task) override
    {
        return ask("spell", request, {{"tokens", tokens}}, task).at("pieces");
    }

private:
    nlohmann::json ask(const char* action, const RunRequest& request, const nlohmann::json& more, const Task& task)
    {
        nlohmann::json job = m_jobs.jobFor(action, request, task);
        job["graphs"] = m_jobs.graphsOf(request);
        job.update(more);
        m_process.writeLine(lineForScript(job), task.stop);
        for (;;) {
            nlohmann::json reply = receive(request.name, task);
            if (!reply.contains("progress"))
                return reply;
            task.report(reply["progress"]);
        }
    }

    nlohmann::json receive(const std::filesystem::path& name, const Task& task)
    {
        while (const std::optional<std::string> line = m_process.readLine(task.stop)) {
            nlohmann::json reply = nlohmann::json::parse(*line, nullptr, false);
            if (reply.contains("error"))
                failAsReported(name, reply["error"].get<std::string>());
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
