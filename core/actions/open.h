#pragma once

#include "actions/find_model.h"
#include "model/model.h"

namespace tierscope {

/// Takes any name that findModel() does. The format is told by content, and no weights are read, unless
/// llama.cpp's own converter has to read them all. The task is for that.
ModelPtr openModel(const std::filesystem::path& named, const Task& task = {});
/// The same, but where the original has several graphs, one graph's file stands for all those with its suffix.
ModelPtr openVersionOf(const Model& original, const std::filesystem::path& named);

/// An importance matrix or, for feedback, a calibration. With no rounding given, it is whichever the file holds.
ImportancePtr openImportance(const std::filesystem::path& path, const Model& model,
                             std::optional<Rounding> rounding = Rounding::Plain);
ImportancePtr openImportance(const InputFilePtr& file, const Model& model, std::optional<Rounding> rounding);

/// The built-in synthetic model, which is written to the user's cache on first use.
std::filesystem::path sampleModelPath();

} // namespace tierscope
