#pragma once

#include "tasks/task.h"

#include <vector>

namespace tierscope {

struct SetUpRequest {
    bool forGguf = true;
    bool forOnnx = true;
};

/// A path is empty where that part was not asked for, or could not be had.
struct SetUp {
    /// The folder of llama.cpp's programs, tierscope-capture, and the Python environment.
    std::filesystem::path llama;
    std::filesystem::path capture;
    std::filesystem::path python;
    std::vector<std::string> notes;
    /// Why the last part that was asked for failed, or empty. An earlier one's failure is among the notes.
    std::string failure;
};

/// Installs, under the user's data folder, whatever is missing to run models. One part's failure does not stop the
/// other.
SetUp setUpRuntimes(SetUpRequest request, const Task& task);

} // namespace tierscope
