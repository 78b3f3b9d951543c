#pragma once

#include "onnx/packed/folded_value.h"

namespace tierscope::onnx {

/// A weight that the graph decodes from a narrower form: quantised codes, or 16-bit floats behind a Cast.
struct PackedWeight {
    /// The name of its codes.
    std::string name;
    /// Each value that the rest of the graph reads: the whole weight, some of its rows, or a product with it. They
    /// all agree with the first, and each ends with the node that gives it.
    std::vector<FoldedValue> ends;
    /// Codes, scales and zero points. One that weights share is charged to the first.
    uint64_t bytes = 0;
    /// The stored bytes, where they are 16-bit floats.
    Storage halves;
    /// Ordinary nodes decode all of it, which a runtime does once and keeps.
    bool expandsAtLoad = false;

    const FoldedValue& main() const { return ends.front(); }
};

/// Follows constants through the nodes that decode them. Codes that are also read in a way that it does not know are
/// left out, and so stay the plain tensors that they are.
std::vector<PackedWeight> findPackedWeights(const Skeleton& skeleton);

/// To run, an integer bias needs the weight's old scales, which are otherwise no tensor of their own.
enum class Unpacking : uint8_t { ToRead, ToRun };

/// Puts a float tensor without bytes, and plain nodes, in place of each of these weights and the nodes that decode it.
/// Returns the name that each has then. With an irreplaceable product the result is only fit to be read.
std::vector<std::string> unpackWeights(Skeleton& skeleton, const std::vector<const PackedWeight*>& weights,
                                       Unpacking purpose);

/// Gives a tensor that stands in for the weight its name, type, size and decoded values. Returns the nearest tier.
const Tier* describePacked(const PackedWeight& weight, Tensor& tensor);

} // namespace tierscope::onnx
