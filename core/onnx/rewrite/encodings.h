#pragma once

#include "model/plan.h"
#include "onnx/rewrite/graph_editor.h"

namespace tierscope::onnx {

/// Which nodes turn a tier's bytes back into values, for one weight.
enum class Encoding : uint8_t {
    /// Nothing, or a Cast to the graph's type.
    Single,
    /// Cast.
    Half,
    /// Cast and Mul.
    ScaledBytes,
    /// DequantizeLinear, which the runtime can fuse into the product that follows.
    DequantisedBytes,
    /// MatMulNBits for products, and a byte table for all else.
    Nibbles,
    Ternary,
    TwoLevelFp4
};

Encoding encodingOf(const Tier& tier, const Weight& weight);

/// The payload bytes beyond the codec's.
uint64_t extraBytes(Encoding encoding, const Tensor& tensor);

/// Whether some use needs the whole tensor as floats, which the runtime then computes once and keeps.
bool expandsAtLoad(Encoding encoding, const Weight& weight);

struct WeightChange {
    size_t index;
    const Tensor& tensor;
    const Weight& weight;
    const Tier& tier;
    Encoding encoding;
};

/// Replaces each weight by its encoded planes and the nodes that decode them.
void encodeWeights(GraphEditor& editor, const std::vector<WeightChange>& changes, const PlanOptions& options);

} // namespace tierscope::onnx
