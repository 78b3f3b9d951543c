#pragma once

#include "model/tensor.h"

namespace tierscope::onnx {

/// Tells a table that a formula made from one that was learnt, by a few runs of its rows. Returns Role::Positions for
/// waves and ramps, Role::Other for masks, and nothing for an embedding.
std::optional<Role> computedTableRole(const Tensor& table);

/// Whether a layer's weight is a Fourier or cosine basis, or mel filters. `seen` is of all or some of its values.
bool isFilterBank(const Tensor& weight, const Statistics& seen);

} // namespace tierscope::onnx
