#pragma once

#include "checkpoint/array.h"

#include <nlohmann/json.hpp>

/// The quantised layouts whose codes are one stream of bits. Each gives nothing if the parts do not fit together.
namespace tierscope::checkpoint {

/// NF4 or FP4, whose parts are "<name>.absmax" and so on.
std::optional<Array> decodeBitsAndBytes(const Arrays& arrays, const std::string& name);
/// `stem` ends in a dot.
std::optional<Array> decodeMlx(const Arrays& arrays, const std::string& stem, const nlohmann::json& settings);
/// Puts ggml's blocks of the same values, as "<name>", in the place of each "<name>_blocks" and "<name>_scales".
void repackMxfp4(Arrays& arrays);

} // namespace tierscope::checkpoint
