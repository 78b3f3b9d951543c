#include "runtimes/llama/replies.h"

#include "base/text.h"
#include "platform/output_file.h"
#include "runtimes/llama/llama_capturer.h"
#include "runtimes/outputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tierscope {
namespace {

constexpr size_t kLongestChat = 512;

void runHelper(const LlamaPrograms& programs, const std::filesystem::path& helper, const std::string& job,
               const RunRequest& request, const Task& task, ArrayOutputs& outputs)
{
    const std::filesystem::path file = request.output.parent_path() / "job";
    writeWholeFile(file, job);
    const auto process = programs.startHelper(helper, request.model, file, kLongestChat, task);
    for (CaptureRecord record; record.kind != CaptureRecord::Kind::Chunk;) {
        readCaptureRecord(*process, request.name, task, record);
        if (record.kind == CaptureRecord::Kind::Input)
            outputs.arrays.emplace_back(record.values, record.values + record.rows * record.columns);
    }
}

} // namespace

void recordReplies(const LlamaPrograms& programs, const std::filesystem::path& helper, const RunRequest& request,
                   const Task& task)
{
    ArrayOutputs outputs{std::string(ArrayOutputs::kWritten)};
    std::string job;
    if (!request.reference.empty()) {
        const ArrayOutputs theirs = ArrayOutputs::read(repliesBeside(request.reference));
        for (size_t at = 0; at + 2 < theirs.arrays.size(); at += 3) {
            addToJob(job, "known", fmt::format("{:.0f}", fmt::join(theirs.arrays[at], " ")));
            addToJob(job, "compared", fmt::format("{:.0f}", fmt::join(theirs.arrays[at + 1], " ")));
        }
        if (!job.empty())
            runHelper(programs, helper, job, request, task, outputs);
    } else if (helper.empty()) {
        outputs.notes.emplace_back("Its replies were not scored, since that needs the helper tierscope-capture.");
    } else {
        addToJob(job, "steps", std::to_string(request.workload.replyTokens));
        for (const std::string& chat : request.workload.chats)
            addToJob(job, "ask", chat);
        try {
            runHelper(programs, helper, job, request, task, outputs);
        } catch (const Error& error) {
            outputs.arrays.clear();
            outputs.notes.push_back(fmt::format("Its replies were not scored. {}", error.what()));
        }
    }
    outputs.write(repliesBeside(request.output));
}

} // namespace tierscope
