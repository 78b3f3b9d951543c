#pragma once

#include "onnx/rewrite/graph_editor.h"
#include "onnx/weights/value_range.h"

namespace tierscope::onnx {

/// Makes the graph compute in fp16 wherever that is safe, starting from the weights that are stored or decoded so.
///
/// Products and convolutions with such weights run in fp16. Element-wise and reshaping nodes follow only if all their
/// operands are fp16. Every other node stays in fp32, and so do the graph's inputs and outputs. That keeps norms,
/// softmax, attention masks and rotary angles in fp32 without recognising any of them, and needs no type inference.
/// A node that reads or gives one of the values `beyondHalf` stays in fp32 too.
void convertToHalfCompute(GraphEditor& editor, const NameSet& beyondHalf);

} // namespace tierscope::onnx
