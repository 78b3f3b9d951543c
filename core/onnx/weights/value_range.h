#pragma once

#include "onnx/weights/weights.h"

namespace tierscope::onnx {

/// The names of values.
using NameSet = std::unordered_set<std::string>;

/// Reads the tensors, to tell masks and position tables from embeddings and to fill in each weight's `range`. In a
/// large model it only samples the layers' weights, so that opening stays quick.
///
/// Returns the values that are computed from constants beyond fp16's range, and so may be beyond it too.
NameSet examineValues(const Skeleton& skeleton, FoundWeights& found, bool isRemote);

} // namespace tierscope::onnx
