#pragma once

#include "model/model.h"

namespace tierscope {

/// Opens a model file, or a folder that holds one model. The format is told by content, and only headers are read.
ModelPtr openModel(const std::filesystem::path& path);

/// An importance matrix or, for feedback, a calibration. With no rounding given, it is whichever the file holds.
ImportancePtr openImportance(const std::filesystem::path& path, const Model& model,
                             std::optional<Rounding> rounding = Rounding::Plain);

/// The built-in synthetic model, which is written to the user's cache on first use.
std::filesystem::path sampleModelPath();

} // namespace tierscope
