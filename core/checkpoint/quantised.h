#pragma once

#include "checkpoint/array.h"

#include <nlohmann/json.hpp>

namespace tierscope::checkpoint {

/// Puts one F32 "<stem>.weight" in the place of the parts of each FP8, GPTQ, AWQ or compressed-tensors weight whose
/// layout is known. `settings` is the config's quantization_config. Returns a sentence for each kind that was decoded
/// or left.
std::vector<std::string> decodeQuantised(Arrays& arrays, const nlohmann::json& settings);

} // namespace tierscope::checkpoint
