#include "runtimes/llama/loaded_model.h"

#include "platform/output_file.h"
#include "runtimes/llama/llama_capturer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tierscope {

LoadedModel loadInHelper(const LlamaPrograms& programs, const std::filesystem::path& helper, const RunRequest& request,
                         const Task& task)
{
    const Workload::Length length = request.workload.length;
    std::string job;
    addToJob(job, "context", std::to_string(length.context));
    addToJob(job, "tokens", std::to_string(length.context * length.chunks));
    addToJob(job, "probe", request.workload.text);
    const std::filesystem::path file = request.output.parent_path() / "job";
    writeWholeFile(file, job);
    const std::shared_ptr process = programs.startHelper(helper, request.model, file, length.context, task);
    try {
        CaptureRecord first;
        readCaptureRecord(*process, request.name, task, first);
        // A note is of arguments that only llama.cpp's own programs heed.
        if (first.kind != CaptureRecord::Kind::Input)
            return {};
    } catch (const Error&) {
        return {};
    }
    return [process, name = request.name](const std::vector<std::string>& changed, const Task& step) -> double {
        process->writeLine(fmt::format("{}", fmt::join(changed, " ")), step.stop);
        CaptureRecord record;
        readCaptureRecord(*process, name, step, record);
        return record.rows * record.columns == 1 ? *record.values : NAN;
    };
}

} // namespace tierscope
