#pragma once

#include "model/model.h"

namespace tierscope::onnx {

/// Finds a float weight's quantised form by the names that ONNX Runtime's quantisers and Tierscope give its parts:
/// "_quantized", "_Q4", "_trits" or "_fp4" after the weight's own name, with the scales and zero points beside it.
std::optional<Counterpart> quantisedCounterpart(const Model& model, const Tensor& original);

} // namespace tierscope::onnx
