#pragma once

#include "tasks/task.h"

namespace tierscope {

/// Why Tierscope's own llama.cpp cannot be built here, or nothing.
std::string whyLlamaCannotBeBuilt();
/// How large and how long that build is.
std::string describeLlamaBuild(size_t threads);

struct LlamaSetUp {
    std::filesystem::path folder;
    std::filesystem::path capture;
    std::vector<std::string> notes;
};

/// Takes the llama.cpp in this folder, and keeps that in the settings.
LlamaSetUp useOwnLlama(const std::filesystem::path& folder, const Task& task);
/// Takes the package's, or else builds resources/runtime, and forgets any folder in the settings. A build that was
/// stopped goes on.
LlamaSetUp useOurLlama(const Task& task);
/// Keeps the one in use if it was chosen, or if it is whole and fast. Otherwise takes ours, if that can be had.
LlamaSetUp ensureLlama(const Task& task);

} // namespace tierscope
