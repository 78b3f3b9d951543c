#pragma once

#include "checkpoint/array.h"

#include <nlohmann/json.hpp>

namespace tierscope::checkpoint {

/// Throws if the config's quantization_config asks for arithmetic that the weights alone do not show.
void checkQuantisationMethod(const nlohmann::json& settings, const std::filesystem::path& config);

/// Puts one F32 "<stem>.weight" in the place of the parts of each quantised weight whose layout is known, and keeps
/// MXFP4 as it is. Returns a sentence for each kind that was decoded or left.
std::vector<std::string> decodeQuantised(Arrays& arrays, const nlohmann::json& settings);

} // namespace tierscope::checkpoint
