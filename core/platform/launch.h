#pragma once

#include "platform/descriptor.h"

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tierscope {

struct Launched {
    /// The process and its group, for the caller to wait for.
    int id = -1;
    /// Why it could not be started, or empty if it was.
    std::string failure;
};

/// Starts a program as ChildProcess describes, with `data` as its input and output, `log` as its error stream, and no
/// other descriptor. Neither may be one of this process's own standard streams.
Launched launch(const std::vector<std::string>& words, const std::filesystem::path& folder,
                const std::vector<std::string_view>& withheld, const Descriptor& data, const Descriptor& log);

} // namespace tierscope
