#pragma once

#include "planning/comparison.h"

namespace tierscope {

std::string comparisonAsText(const Model& model, const Comparison& comparison);
std::string comparisonAsJson(const Model& model, const Comparison& comparison);

} // namespace tierscope
