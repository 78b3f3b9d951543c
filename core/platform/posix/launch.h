#pragma once

#include "platform/descriptor.h"

#include <filesystem>
#include <string>
#include <vector>

namespace tierscope {

struct Launched {
    /// For the caller to wait for.
    int id = -1;
    std::error_code failure;
};

/// Starts a program with `data` as its input and output, `log` as its error stream, and no other descriptor. Neither
/// may be one of this process's own standard streams. With a `group` of 0 it leads a new one.
Launched launch(const std::vector<std::string>& words, const std::filesystem::path& folder,
                std::vector<std::string> variables, const Descriptor& data, const Descriptor& log, int group);

} // namespace tierscope
