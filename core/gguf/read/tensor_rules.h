#pragma once

#include "gguf/read/architectures.h"
#include "model/tensor.h"

#include <string_view>

namespace tierscope::gguf {

/// Whether llama-quantize leaves a matrix of this name as it is, whatever it is told.
bool isNeverConverted(std::string_view architecture, std::string_view name);

/// Whether llama-quantize's presets give it no less than Q8_0.
bool hasEightBitFloor(std::string_view architecture, std::string_view name);
/// Why presets and fits leave alone a tensor that may still be given a tier by hand, or nothing.
std::string_view whyPresetsPassOver(Use use, const Tensor& tensor);

} // namespace tierscope::gguf
