#pragma once

#include "model/options.h"
#include "onnx/weights/value_range.h"

namespace tierscope::onnx {

/// What a plan's calibration, if it has one, saw of one graph's values.
class SeenValues {
public:
    /// `prefix` starts the keys of that graph's values.
    SeenValues(const PlanOptions& options, std::string prefix);

    /// Null for a value that was never seen, or was not always finite.
    const SeenRange* find(const std::string& name) const;
    /// Those that came so near to fp16's largest number that other inputs could pass it.
    NameSet beyondHalf() const;
    /// Whether rounding the weight's inputs to 8 bits, with one scale for all, would drown the usual ones.
    bool suffersFromRounding(size_t tensor, const Weight& weight, bool isStatic) const;
    /// The mean square of what rounding the weight's inputs to 8 bits with one scale adds to them.
    double roundingNoise(const Weight& weight) const;
    /// Of the least scale that a channel may have between static activations, as a power of 2.
    int leastScaleExponent(const Weight& weight) const;

private:
    double stepOf(const Use& use) const;

    const Importance* m_importance;
    std::string m_prefix;
};

} // namespace tierscope::onnx
