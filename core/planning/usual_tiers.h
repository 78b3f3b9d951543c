#pragma once

#include "model/model.h"

namespace tierscope {

/// The tiers worth a column: those that most of the model's tensors can take, and that would change some. Ternary is
/// among them wherever it can be measured.
Tiers usualTiers(const Model& model);
/// The one of those that "4 bits" means for this model.
const Tier& fourBitTier(const Model& model);
const Tier& ternaryTier(const Model& model);

} // namespace tierscope
