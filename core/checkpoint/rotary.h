#pragma once

#include "checkpoint/text_model.h"

namespace tierscope::checkpoint {

/// The keys and tensors of the rotary base and its scaling. Throws for scaling that llama.cpp would not apply.
void describeRotary(const TextModel& model);
/// Such as "yarn", or "default".
std::string scalingOf(const Config& rotary);
/// Of each head, for a family that heeds "partial_rotary_factor".
uint32_t rotatedDimensions(const TextModel& model);
/// How multimodal rotary positions share a head's frequencies out among time, height and width.
void describeSections(const TextModel& model, std::vector<int32_t> usual);

} // namespace tierscope::checkpoint
