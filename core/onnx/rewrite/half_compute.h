#pragma once

#include "onnx/rewrite/graph_editor.h"

namespace tierscope::onnx {

/// Makes the graph compute in fp16 wherever that is safe, starting from the weights that are stored or decoded so.
///
/// Products and convolutions with such weights run in fp16. Element-wise and reshaping nodes follow only if all their
/// operands are fp16. Every other node stays in fp32, and so do the graph's inputs and outputs. That keeps norms,
/// softmax, attention masks and rotary angles in fp32 without recognising any of them, and needs no type inference.
void convertToHalfCompute(GraphEditor& editor);

} // namespace tierscope::onnx
