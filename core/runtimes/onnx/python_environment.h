#pragma once

#include "tasks/task.h"

#include <filesystem>

namespace tierscope {

/// The first of: TIERSCOPE_PYTHON, the settings' "python", Tierscope's own environment, and python3 on PATH if it has
/// the packages.
std::filesystem::path findRunnerPython(const Task& task);

/// What creating the environment would do, as a question to ask first.
std::string environmentOffer();

/// Makes a virtual environment with the pinned packages from PyPI, and returns its folder.
std::filesystem::path createPythonEnvironment(const Task& task);

} // namespace tierscope
