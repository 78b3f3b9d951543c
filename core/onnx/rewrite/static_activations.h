#pragma once

#include "onnx/rewrite/graph_editor.h"
#include "onnx/rewrite/seen_values.h"

namespace tierscope::onnx {

/// Puts QuantizeLinear and DequantizeLinear pairs around each layer whose second input is one of `weights`, so that a
/// runtime can fuse it into an integer kernel. A convolution's result is rounded too, and stays so through the Relu,
/// Clip, Add and MaxPool nodes that follow.
///
/// Symmetric scales have int8 codes around zero, which is all that TensorRT takes. Others have uint8 codes and a zero
/// point, which gives a bit more after a Relu.
void addStaticActivations(GraphEditor& editor, const NameSet& weights, const SeenValues& seen, bool isSymmetric);

} // namespace tierscope::onnx
