#pragma once

#include "runtimes/llama/llama_programs.h"
#include "runtimes/runner.h"

namespace tierscope {

/// Has the original answer the workload's chats, or another version read those answers, and writes the outputs beside
/// the request's. With no `helper`, or one that fails on the original, they hold only a note.
void recordReplies(const LlamaPrograms& programs, const std::filesystem::path& helper, const RunRequest& request,
                   const Task& task);

} // namespace tierscope
