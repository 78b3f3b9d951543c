#pragma once

#include "onnx/rewrite/graph_editor.h"

namespace tierscope::onnx {

/// ONNX Runtime takes a float Conv or Gemm between a DequantizeLinear and a QuantizeLinear for one that was meant to be
/// quantised. It rounds the weights again, to 8 bits with one scale, for a kernel that saturates on AVX2 without VNNI.
/// So each such layer gets a node before it that changes no value, and that the runtime does not see through.
void shieldFloatLayers(GraphEditor& editor);

} // namespace tierscope::onnx
