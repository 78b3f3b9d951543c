#pragma once

#include "model/operator_graph.h"
#include "onnx/graph_file.h"

namespace tierscope::onnx {

/// Adds the file's nodes, with those of its bodies and functions. Shapes are the ones that it declares, and those that
/// follow from a layer's weight.
void addOperators(const GraphFile& file, const std::vector<Tensor>& tensors, OperatorGraph& graph);

} // namespace tierscope::onnx
