#pragma once

#include "model/model.h"
#include "report/text_table.h"

namespace tierscope {

/// What the model is, as pairs of a heading and a value. What is not known is left out.
std::vector<TextRow> factsAbout(const Model& model);

} // namespace tierscope
