#pragma once

#include "model/options.h"
#include "onnx/weights/value_range.h"

namespace tierscope::onnx {

/// What rounding a layer's inputs to 8 bits with one scale would do.
struct InputRounding {
    /// The mean square of what it adds to each.
    double noise = 0;
    /// The few that dwarf the rest, which are then multiplied apart, as in LLM.int8().
    std::vector<uint64_t> outliers;
    /// Whether the layer should keep floats.
    bool isHarmful = false;
};

/// What a plan's calibration, if it has one, saw of one graph's values.
class SeenValues {
public:
    /// `prefix` starts the keys of that graph's values.
    SeenValues(const PlanOptions& options, std::string prefix);

    /// Null for a value that was never seen, or was not always finite.
    const SeenRange* find(const std::string& name) const;
    /// Those that came so near to fp16's largest number that other inputs could pass it.
    NameSet beyondHalf() const;
    InputRounding roundingOf(size_t tensor, const Weight& weight, bool isStatic) const;
    /// Of the least scale that a channel may have between static activations, as a power of 2.
    int leastScaleExponent(const Weight& weight) const;

private:
    double stepOf(const Use& use) const;

    const Importance* m_importance;
    std::string m_prefix;
};

} // namespace tierscope::onnx
