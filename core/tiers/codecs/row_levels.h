#pragma once

#include "tiers/codec.h"

namespace tierscope {

/// For codecs with one scale to a row or a tensor: rounds with feedback to the scale times an integer from -top to top.
/// `scales` has one for each row.
void roundRowsWithFeedback(const float* values, Extents2D extents, std::span<const float> scales, float top,
                           const Feedback& feedback, int8_t* levels);

} // namespace tierscope
