#pragma once

#include "model/model.h"

namespace tierscope::onnx {

/// `path` is what the user named: the file, or the transformers.js folder around it. The first graph is the one that
/// gives the model's outputs.
ModelPtr open(const std::vector<InputFilePtr>& graphs, const std::filesystem::path& path);

} // namespace tierscope::onnx
