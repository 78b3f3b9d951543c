#pragma once

#include "model/source.h"
#include "tasks/task.h"

namespace tierscope {

/// The file that a runtime loads the source from. One that has to be converted is written into the scratch folder.
std::filesystem::path runnableFile(const Source& source, const std::filesystem::path& scratch, const Task& task);

} // namespace tierscope
