#pragma once

#include "model/model.h"

namespace tierscope {

/// Opens a model file, or a folder that holds one model. The format is told by content, and only headers are read.
ModelPtr openModel(const std::filesystem::path& path);

std::shared_ptr<const Importance> openImportance(const std::filesystem::path& path, const Model& model);

/// The built-in synthetic model, which is written to the user's cache on first use.
std::filesystem::path sampleModelPath();

} // namespace tierscope
