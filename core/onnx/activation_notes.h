#pragma once

#include "onnx/onnx_source.h"

namespace tierscope::onnx {

/// What to know of the values that flow through an export. `encoded` has each tensor's new tier, or null.
std::vector<std::string> notesOnActivations(const OnnxSource& source, const Tiers& encoded, const PlanOptions& options);

} // namespace tierscope::onnx
