#pragma once

#include "tasks/task.h"

#include <optional>

namespace tierscope {

/// Returns one of llama.cpp's programs. If there is none, it is installed from conda-forge with the machine's conda
/// tool; without one, the Error gives the line that installs it.
std::filesystem::path ensureLlama(const Task& task);

std::optional<std::filesystem::path> findCondaTool();

} // namespace tierscope
