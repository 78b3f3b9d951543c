#pragma once

#include <string_view>

namespace tierscope::gguf {

/// Whether llama-quantize leaves a matrix of this name as it is, whatever it is told.
bool isNeverConverted(std::string_view architecture, std::string_view name);

/// Whether llama-quantize's presets give it no less than Q8_0.
bool hasEightBitFloor(std::string_view architecture, std::string_view name);

} // namespace tierscope::gguf
