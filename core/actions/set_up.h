#pragma once

#include "base/error.h"
#include "tasks/task.h"

namespace tierscope {

struct SetUpRequest {
    bool forGguf = true;
    bool forOnnx = true;
    bool forConverter = false;
};

/// A path is empty where that part was not asked for, or could not be had.
struct SetUp {
    /// The folder of llama.cpp's programs, tierscope-capture, the Python environment and the converter's folder.
    std::filesystem::path llama;
    std::filesystem::path capture;
    std::filesystem::path python;
    std::filesystem::path converter;
    /// Why any part failed, a line each.
    std::string failure;
};

/// What would mend this.
SetUpRequest setUpFor(const Error& error);
/// What that would download, as a question to ask first.
std::string offerOf(SetUpRequest request);

/// Installs, under the user's data folder, whatever is missing to run models. One part's failure does not stop the
/// other.
SetUp setUpRuntimes(SetUpRequest request, const Task& task);

} // namespace tierscope
