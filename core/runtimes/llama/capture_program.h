#pragma once

#include "tasks/task.h"

namespace tierscope {

/// The tierscope-capture that setup built for the llama.cpp in use, or else the one beside this program.
/// It is an Error if neither starts.
std::filesystem::path requireCaptureProgram(const Task& task);

/// Compiles it against the llama.cpp in use, unless that has been done.
std::filesystem::path buildCaptureProgram(const Task& task);

} // namespace tierscope
