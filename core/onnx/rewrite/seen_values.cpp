#include "onnx/rewrite/seen_values.h"

#include "tiers/minifloat.h"
#include <cfloat>

namespace tierscope::onnx {
namespace {

/// Rounding noise over the median input's mean square. In ViT-B two layers pass it, and hold most of its error.
constexpr float kMostRoundingNoise = 0.04F;

} // namespace

SeenValues::SeenValues(const PlanOptions& options, std::string prefix)
    : m_importance(options.hasRanges() ? options.importance.get() : nullptr)
    , m_prefix(std::move(prefix))
{
}

const SeenRange* SeenValues::find(const std::string& name) const
{
    if (!m_importance)
        return nullptr;
    const auto found = m_importance->ranges().find(m_prefix + name);
    if (found == m_importance->ranges().end())
        return nullptr;
    const SeenRange& range = found->second;
    return std::isfinite((range.highest - range.lowest) + (range.usualHigh - range.usualLow)) ? &range : nullptr;
}

NameSet SeenValues::beyondHalf() const
{
    NameSet names;
    if (!m_importance)
        return names;
    for (const auto& [key, range] : m_importance->ranges()) {
        if (key.starts_with(m_prefix) && std::max(-range.lowest, range.highest) > kLargestHalf / 2)
            names.insert(key.substr(m_prefix.size()));
    }
    return names;
}

double SeenValues::stepOf(const Use& use) const
{
    const SeenRange* range = find(use.input);
    return range ? (std::max(range->usualHigh, 0.0F) - std::min(range->usualLow, 0.0F)) / 255 : 0;
}

double SeenValues::roundingNoise(const Weight& weight) const
{
    double step = 0;
    for (const Use& use : weight.uses)
        step = std::max(step, stepOf(use));
    return step * step / 12;
}

/// A runtime stores the bias in 32 bits, in steps of the input's scale times the channel's. Folding a batch norm leaves
/// channels so faint that it would overflow.
int SeenValues::leastScaleExponent(const Weight& weight) const
{
    constexpr double mostBiasSteps = 1 << 28;
    double least = FLT_MIN;
    for (const Use& use : weight.uses) {
        if (find(use.input))
            least = std::max(least, weight.largestBias / (std::max(stepOf(use), 1e-12) * mostBiasSteps));
    }
    return static_cast<int>(std::ceil(std::log2(std::min(least, 1e9))));
}

bool SeenValues::suffersFromRounding(size_t tensor, const Weight& weight, bool isStatic) const
{
    return roundingNoise(weight) > kMostRoundingNoise * m_importance->usualSquare(tensor)
        || (isStatic && std::ldexp(1.0, leastScaleExponent(weight)) > std::clamp(weight.range.peak / 1000, 1e-30, 1.0));
}

} // namespace tierscope::onnx
