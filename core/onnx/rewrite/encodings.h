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
    /// DynamicQuantizeLinear and MatMulInteger for each product.
    IntegerProducts,
    /// A DequantizeLinear for each layer, whose activations get static scales.
    StaticLayers,
    /// MatMulNBits for products, and a byte table for all else.
    Nibbles,
    /// The byte table for products too.
    ExpandedNibbles,
    Ternary,
    TwoLevelFp4
};

/// With packed activations.
Encoding encodingOf(const Tier& tier, const Weight& weight);

/// Whether integer kernels multiply its codes as they are.
inline bool isInteger(Encoding encoding)
{
    return encoding == Encoding::IntegerProducts || encoding == Encoding::StaticLayers;
}

inline bool hasNibbles(Encoding encoding)
{
    return encoding == Encoding::Nibbles || encoding == Encoding::ExpandedNibbles;
}

/// The payload bytes beyond the codec's.
uint64_t extraBytes(Encoding encoding, const Tensor& tensor);

/// At least the bytes of the names and nodes that the encoding adds to the graph, without its byte table.
uint64_t graphBytes(Encoding encoding, const Weight& weight);

/// Those of the table that 4-bit weights share, if this one needs it.
uint64_t nibbleTableBytes(Encoding encoding, const Weight& weight);

/// Whether fp16 compute makes the weight's values fp16.
bool isNarrowed(const Weight& weight, const PlanOptions& options);

/// Whether some use needs the whole tensor as floats, which the runtime then computes once and keeps.
bool expandsAtLoad(Encoding encoding, const Weight& weight);

} // namespace tierscope::onnx
