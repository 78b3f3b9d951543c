#pragma once

#include "onnx/file/proto.h"

namespace tierscope::onnx {

/// Whether a constant at this input is a layer's weight.
bool takesLayerWeight(const NodeProto& node, int input);

struct SummedAxes {
    /// The weight's shape, with an axis split where the operator works in groups.
    Shape shape;
    /// For each axis, whether the operator sums along it. The others tell its output channels apart.
    std::vector<bool> isSummed;
};

/// Nothing if this input is no layer's weight, or cannot have that shape.
std::optional<SummedAxes> summedAxesOf(const NodeProto& node, int input, const Shape& shape);

} // namespace tierscope::onnx
