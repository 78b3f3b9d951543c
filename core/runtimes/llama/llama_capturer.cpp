#include "runtimes/llama/llama_capturer.h"

#include "base/text.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include "runtimes/llama/capture_program.h"
#include "runtimes/llama/llama_programs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tierscope {
namespace {

class LlamaCapturer final : public Capturer {
public:
    LlamaCapturer(const Source& source, const RunnerOptions& options, const Task& task)
        : m_source(source)
        , m_programs(options.llamaArguments, task)
        , m_program(requireCaptureProgram(task))
    {
        if (const auto warning = warningOfSlowBuild(m_program, task))
            task.say(*warning);
    }

    std::string identity() const override
    {
        return fmt::format("{} {}", LocalFile(m_program).identity(),
                           fmt::join(m_programs.argumentsWithoutServers(), " "));
    }

    bool spreadsChunks() const override { return true; }

    std::unique_ptr<ChildProcess> start(const CaptureRequest& request, const Task& task) const override
    {
        const auto job = request.scratch / "job";
        writeWholeFile(job, jobFor(request));
        return m_programs.startHelper(m_program, m_source.runnableFile(task), job, request.workload.length.context,
                                      task);
    }

private:
    std::string jobFor(const CaptureRequest& request) const
    {
        const Workload& workload = request.workload;
        std::string job;
        const auto add = [&](std::string_view key, std::string value) { addToJob(job, key, std::move(value)); };
        add("context", std::to_string(workload.length.context));
        add("tokens", std::to_string(workload.mostTokens));
        if (workload.mayStopEarly)
            add("spread", "");
        add("first", std::to_string(request.firstChunk));
        for (const Tensor& tensor : m_source.tensors()) {
            if (tensor.isAdjustable() && !tensor.isInProjector)
                add("tensor", tensor.name);
        }
        for (const Prompt& prompt : workload.prompts) {
            if (!prompt.isBlank)
                add("alone", prompt.text);
        }
        if (givesEmbeddings(m_source)) {
            for (const std::string& passage : workload.passages)
                add("alone", passage);
            return job;
        }
        for (const TextPiece& piece : workload.pieces) {
            if (piece.front().role.empty()) {
                add("text", piece.front().content);
                continue;
            }
            add("chat", "");
            for (const Message& message : piece) {
                add("role", message.role);
                add("says", message.content);
            }
        }
        return job;
    }

    const Source& m_source;
    LlamaPrograms m_programs;
    std::filesystem::path m_program;
};

} // namespace

void addToJob(std::string& job, std::string_view key, std::string value)
{
    std::erase(value, '\0');
    job.append(key).append(1, '\0').append(value).append(1, '\0');
}

bool givesEmbeddings(const Source& source)
{
    return std::ranges::any_of(source.metadata(), [](const MetadataEntry& entry) {
        return entry.key.ends_with(".pooling_type") && entry.value != "0";
    });
}

std::unique_ptr<Capturer> makeLlamaCapturer(const Source& source, const RunnerOptions& options, const Task& task)
{
    return std::make_unique<LlamaCapturer>(source, options, task);
}

} // namespace tierscope
