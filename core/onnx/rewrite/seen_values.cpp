#include "onnx/rewrite/seen_values.h"

#include "tiers/minifloat.h"
#include <cfloat>
#include <numeric>

namespace tierscope::onnx {
namespace {

/// Rounding noise over the median input's mean square. In ViT-B two layers pass it, and hold most of its error.
constexpr float kMostRoundingNoise = 0.04F;
constexpr size_t kOutliers = 16;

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

InputRounding SeenValues::roundingOf(size_t tensor, const Weight& weight, bool isStatic) const
{
    if (!m_importance)
        return {};
    double step = 0;
    for (const Use& use : weight.uses)
        step = std::max(step, stepOf(use));
    InputRounding rounding{step * step / 12};
    const double mostNoise = kMostRoundingNoise * m_importance->usualSquare(tensor);
    if (const std::span<const float> squares = m_importance->row(tensor, 0);
        rounding.noise > mostNoise && !isStatic && squares.size() >= 4 * kOutliers) {
        std::vector<uint64_t> order(squares.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::partial_sort(order, order.begin() + kOutliers + 1, {},
                                  [&](uint64_t column) { return std::pair(-squares[column], column); });
        // What is left peaks in proportion to the largest, or else as normal values do.
        const double left = squares[order[kOutliers]];
        rounding.noise = std::max(rounding.noise * left / squares[order.front()], left * std::pow(8.0 / 255, 2) / 12);
        rounding.outliers.assign(order.begin(), order.begin() + kOutliers);
    }
    rounding.isHarmful = rounding.noise > mostNoise
        || (isStatic && std::ldexp(1.0, leastScaleExponent(weight)) > std::clamp(weight.range.peak / 1000, 1e-30, 1.0));
    return rounding;
}

} // namespace tierscope::onnx
