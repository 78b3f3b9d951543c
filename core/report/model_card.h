#pragma once

#include "planning/preview.h"

namespace tierscope {

/// A plan in Markdown, to paste into a model card. `picture` is the name of mapOfTypes() beside it, and `verdict` may
/// be empty.
std::string modelCardOf(const Model& model, const Plan& plan, std::string_view verdict, std::string_view picture);
/// As SVG.
std::string mapOfTypes(const Model& model, const Plan& plan);

} // namespace tierscope
