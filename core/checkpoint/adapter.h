#pragma once

#include "checkpoint/array.h"
#include "checkpoint/config.h"

namespace tierscope::checkpoint {

inline constexpr std::string_view kAdapterConfigName = "adapter_config.json";
inline constexpr std::string_view kAdapterWeightsName = "adapter_model.safetensors";

/// Throws unless this adapter_config.json is of a LoRA that is only added to its base model's weights.
void checkAdapterKind(const nlohmann::json& settings, const std::filesystem::path& path);

/// Gives `base` the weights with which PEFT would run the adapter, which are worked out as rows are read. Both have
/// plain names. An embedding that the adapter has resized changes the base's `config` too.
void mergeAdapter(const Arrays& adapter, const Config& settings, Arrays& base, nlohmann::json& config);

} // namespace tierscope::checkpoint
