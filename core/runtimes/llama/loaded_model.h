#pragma once

#include "runtimes/llama/llama_programs.h"
#include "runtimes/runner.h"

namespace tierscope {

/// A language model that stays loaded in tierscope-capture. Empty where that cannot stand in for llama-perplexity.
LoadedModel loadInHelper(const LlamaPrograms& programs, const std::filesystem::path& helper, const RunRequest& request,
                         const Task& task);

} // namespace tierscope
