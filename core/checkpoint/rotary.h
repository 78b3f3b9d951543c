#pragma once

#include "checkpoint/array.h"
#include "checkpoint/config.h"
#include "gguf/write/container.h"

namespace tierscope::checkpoint {

/// The keys for linear and YaRN scaling. Throws for a kind of scaling that llama.cpp would not be told of.
void describeRotaryScaling(const Config& config, gguf::Container& file);

/// Of each head.
uint32_t rotatedDimensions(const Config& config);

/// What Llama 3 divides each frequency by.
Array llama3Factors(const Config& config);

/// LongRoPE's, for a short context and a long one.
void addLongRotaryFactors(const Config& config, uint32_t dimensions, gguf::Container& file, Arrays& tensors);

} // namespace tierscope::checkpoint
