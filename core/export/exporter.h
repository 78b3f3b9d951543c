#pragma once

#include "planning/preview.h"
#include "tasks/task.h"

namespace tierscope {

/// The previewed files that exist already. Throws if one of them is a source.
std::vector<std::filesystem::path> filesInTheWay(const Model& model, const Plan& plan, const Preview& preview);

/// Throws if there are any.
void refuseExisting(const std::vector<std::filesystem::path>& inTheWay);

/// Takes the name that a complete file is about to get, and the one that it has.
using BeforeCommit = std::function<void(const std::filesystem::path&, const std::filesystem::path&)>;

/// Fills in the preview's layout, on all the task's threads and in bounded memory. The files take their names only
/// once all are complete, so a failure or a cancel leaves what was there before. A split export also leaves its
/// finished files under hidden names, and goes on from them the next time.
/// Returns what the user should know about the weights and the files, a sentence each.
std::vector<std::string> exportModel(const Model& model, const Plan& plan, const Preview& preview, bool replaceExisting,
                                     const Task& task, const BeforeCommit& beforeCommit = {});

} // namespace tierscope
