#pragma once

#include "tasks/task.h"

#include <filesystem>

namespace tierscope {

/// The first of: TIERSCOPE_PYTHON, the settings' "python", Tierscope's own environment, and the system's if it has
/// the packages.
std::filesystem::path findRunnerPython(const Task& task);

/// How large and how long making the environment is.
std::string describeEnvironment();

/// Makes a virtual environment with the pinned packages from PyPI, and returns its folder.
std::filesystem::path createPythonEnvironment(const Task& task);

} // namespace tierscope
