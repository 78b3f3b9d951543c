#pragma once

#include "onnx/rewrite/encodings.h"
#include "onnx/weights/value_range.h"

namespace tierscope::onnx {

struct WeightChange {
    size_t index;
    const Tensor& tensor;
    /// In the graph that is edited, and as it was found on opening, with what its values showed.
    const Weight& weight;
    const Weight& asOpened;
    const Tier& tier;
    Encoding encoding;
    /// The inputs that integer products multiply as floats.
    std::vector<uint64_t> outliers;
};

/// Replaces each weight by its encoded planes and the nodes that decode them. New values on the way to one that is
/// `beyondHalf` join those. Returns the outputs of the DequantizeLinear nodes of static layers.
NameSet encodeWeights(GraphEditor& editor, const std::vector<WeightChange>& changes, const PlanOptions& options,
                      NameSet& beyondHalf);

} // namespace tierscope::onnx
