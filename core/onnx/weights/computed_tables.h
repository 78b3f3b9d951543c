#pragma once

#include "model/tensor.h"

namespace tierscope::onnx {

/// Tells a table that a formula made from one that was learnt, by a few runs of its rows. Returns Role::Positions for
/// waves and ramps, Role::Other for masks, and nothing for an embedding.
std::optional<Role> computedTableRole(const Tensor& table);

} // namespace tierscope::onnx
