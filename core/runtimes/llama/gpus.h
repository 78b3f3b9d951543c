#pragma once

#include "tasks/task.h"

#include <cstdint>
#include <vector>

namespace tierscope {

struct Gpu {
    /// As llama.cpp's --device takes it, such as "CUDA0".
    std::string name;
    std::string description;
    uint64_t bytes = 0;
    uint64_t free = 0;
};

/// Those that llama.cpp finds, with these arguments or else those of the settings.
std::vector<Gpu> listGpus(const std::string& llamaArguments, const Task& task);

/// Whether the text has the form of one that findGpu() takes.
bool isGpuName(std::string_view text);
/// By its name in any letter case or, given "free", the one with most memory free.
Gpu findGpu(std::string_view name, const std::string& llamaArguments, const Task& task);

} // namespace tierscope
