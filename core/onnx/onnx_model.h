#pragma once

#include "model/model.h"

namespace tierscope::onnx {

/// `path` is what the user named: the file, or the transformers.js folder around it.
ModelPtr open(const InputFilePtr& file, const std::filesystem::path& path);

/// The folder's ONNX graphs, or those of its onnx/ folder. Of a graph's variants, only the most precise is given.
std::vector<std::filesystem::path> graphsInFolder(const std::filesystem::path& folder);

} // namespace tierscope::onnx
