#pragma once

#include "tasks/task.h"

namespace tierscope {

/// The tierscope-capture of the llama.cpp in use, or else of Tierscope's own, or else the one beside this program.
/// It is an Error if none starts.
std::filesystem::path requireCaptureProgram(const Task& task);
std::optional<std::filesystem::path> findOurCaptureProgram(const Task& task);

std::optional<std::filesystem::path> findCompiler();
/// Compiles it against the llama.cpp that this program is part of, unless that has one.
std::filesystem::path buildCaptureProgram(const std::filesystem::path& program, const Task& task);

/// Whether the helper's llama.cpp has no GPU, and leaves this CPU's vector instructions unused.
bool isSlowBuild(const std::filesystem::path& helper, const Task& task);
std::string describeSlowBuild(const std::filesystem::path& folder);
/// That description, if the llama.cpp in use is slow and nobody chose it.
std::optional<std::string> warningOfSlowBuild(const std::filesystem::path& helper, const Task& task);

} // namespace tierscope
