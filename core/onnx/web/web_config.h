#pragma once

#include <nlohmann/json.hpp>

/// The "transformers.js_config" block of a folder's config.json.
namespace tierscope::onnx {

/// What config.json must say for a page to load one variant of a model.
struct VariantKeys {
    /// Empty where the files have names of their own.
    std::string dtype;
    /// Each graph's file name, and the number of its data files.
    std::vector<std::pair<std::string, size_t>> chunks;
    bool hasHalfCache = false;
};

/// Whether the config makes a page ask for data files, for any graph or device.
bool declaresDataFiles(const nlohmann::json& config);
/// Whether the config tells transformers.js 3 to feed this dtype an fp16 KV cache.
bool declaresHalfCache(const nlohmann::json& config, const std::string& dtype);
/// Whether the two differ in nothing but that block.
bool describesSameModel(nlohmann::json left, nlohmann::json right);

/// Without the keys that describe the variants of another folder.
nlohmann::json withoutVariants(nlohmann::json config);
/// With one more variant, which is the default if there was none.
nlohmann::json withVariant(nlohmann::json config, const VariantKeys& variant);

} // namespace tierscope::onnx
