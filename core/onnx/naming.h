#pragma once

#include <filesystem>
#include <vector>

/// The conventions of transformers.js, where a dtype is only a suffix of the file's name.
namespace tierscope::onnx {

/// "model_quantized.onnx" for q8 from "model.onnx", and "model_mixed.onnx" where there is no preset.
std::string fileNameFor(const std::filesystem::path& source, std::string_view preset);

/// The call that loads this file. `dataFiles` is left unsaid where it is negative.
std::string transformersLine(const std::filesystem::path& file, int dataFiles);

/// The tokenizer and configuration files that a page fetches from the folder.
std::vector<std::filesystem::path> companionsInFolder(const std::filesystem::path& folder);

} // namespace tierscope::onnx
