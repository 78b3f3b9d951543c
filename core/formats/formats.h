#pragma once

#include "planning/plan_file.h"

namespace tierscope {

/// Opens a model file, or a folder that holds one model. The format is told by content, and only headers are read.
ModelPtr openModel(const std::filesystem::path& path);

std::shared_ptr<const Importance> openImportance(const std::filesystem::path& path, const Model& model);

/// Binds a plan to the model. If its importance matrix cannot be used, that becomes a note, as does each entry that
/// the model cannot take. `known` is a matrix that need not be read again.
Plan openPlanFor(const Model& model, const PlanFile& file, const std::shared_ptr<const Importance>& known,
                 std::vector<std::string>& notes);
std::vector<Snapshot> openSnapshots(const Model& model, const PlanFile& file, const Plan& plan,
                                    std::vector<std::string>& notes);

/// The built-in synthetic model, which is written to the user's cache on first use.
std::filesystem::path sampleModelPath();

} // namespace tierscope
