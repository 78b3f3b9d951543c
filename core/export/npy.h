#pragma once

#include "model/model.h"
#include "tasks/task.h"

namespace tierscope {

/// Writes a decodable tensor as float32 in its stored shape: as the plan would decode it, or as the source has it.
void writeNpy(const Model& model, size_t index, const Plan& plan, bool decoded, const std::filesystem::path& path,
              const Task& task);

} // namespace tierscope
