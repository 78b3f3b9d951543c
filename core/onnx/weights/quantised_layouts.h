#pragma once

#include "onnx/file/proto.h"

namespace tierscope::onnx {

/// Whether the node takes or gives quantised codes, with their scales.
bool isQuantisedOperator(const NodeProto& node);

/// The attribute or input of a quantised operator that may change what its codes mean and that we do not follow,
/// such as "weight_prepacked". Empty if there is none.
std::string unknownLayoutOf(const NodeProto& node);

/// For a node whose codes were not decoded: "MatMulNBits reads it with weight_prepacked, which ...".
std::string describeUndecodedLayout(const NodeProto& node);

} // namespace tierscope::onnx
