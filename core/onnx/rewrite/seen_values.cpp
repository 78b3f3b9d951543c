#include "onnx/rewrite/seen_values.h"

#include "tiers/minifloat.h"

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

bool SeenValues::suffersFromRounding(size_t tensor, const Weight& weight) const
{
    return std::ranges::any_of(weight.uses, [&](const Use& use) {
        const SeenRange* range = find(use.input);
        const float step = range ? (std::max(range->usualHigh, 0.0F) - std::min(range->usualLow, 0.0F)) / 255 : 0;
        return range && step * step / 12 > kMostRoundingNoise * m_importance->usualSquare(tensor);
    });
}

} // namespace tierscope::onnx
