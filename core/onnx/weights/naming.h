#pragma once

#include <filesystem>

/// The conventions of transformers.js, where a dtype is only a suffix of the file's name, and those of quantisers.
namespace tierscope::onnx {

/// "decoder_model_merged_q4.onnx" in parts.
struct VariantName {
    std::string base;
    /// Empty where no dtype has the suffix.
    std::string_view dtype;
    /// Lower is more precise.
    size_t rank = 0;
};

VariantName variantOf(const std::filesystem::path& file);

/// "model_quantized.onnx" for q8 from "model.onnx", and "model_mixed.onnx" where there is no preset.
std::string fileNameFor(const std::filesystem::path& source, std::string_view preset);

/// "w" for "w_quantized" or "w_Q4". Only for naming: what a tensor holds is told from the graph.
std::string withoutQuantiserSuffix(const std::string& name);

} // namespace tierscope::onnx
