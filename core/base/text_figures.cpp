#include "base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace tierscope {

std::string formatBytes(uint64_t bytes)
{
    if (bytes < 1000)
        return fmt::format("{} B", bytes);
    constexpr std::array units{"kB", "MB", "GB", "TB", "PB", "EB"};
    double value = static_cast<double>(bytes) / 1000;
    size_t unit = 0;
    for (; value >= 999.95; ++unit)
        value /= 1000;
    return fmt::format("{:.{}f} {}", value, value < 9.995 ? 2 : 1, units[unit]);
}

std::string formatCount(uint64_t count)
{
    constexpr std::array units{"", " k", " M", " B", " T"};
    auto value = static_cast<double>(count);
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < units.size(); ++unit)
        value /= 1000;
    return fmt::format("{:.3g}{}", value, units[unit]);
}

std::string formatBits(double bitsPerWeight)
{
    return fmt::format("{:g}", std::round(bitsPerWeight * 100) / 100);
}

std::string formatError(double value)
{
    if (!std::isfinite(value))
        return "n/a";
    if (value == 0)
        return "0";
    const std::string text = fmt::format("{:.1e}", value);
    const size_t exponent = text.find('e') + 1;
    return text.substr(0, exponent) + std::to_string(std::stoi(text.substr(exponent)));
}

std::string formatFigure(double value)
{
    if (!std::isfinite(value) || std::abs(value) < 0.001)
        return formatError(value);
    return fmt::format("{:.{}f}", value, std::max(2 - static_cast<int>(std::floor(std::log10(std::abs(value)))), 0));
}

std::string formatShare(double share)
{
    const double percent = 100 * share;
    int decimals = 0;
    while (percent > 0 && percent < 9.95 / std::pow(10, decimals) && decimals < 4)
        ++decimals;
    return fmt::format("{:.{}f}%", percent, decimals);
}

std::string formatSpeed(double perSecond)
{
    return std::isnan(perSecond) ? "-" : fmt::format("{:.{}f}", perSecond, perSecond < 100 ? 1 : 0);
}

std::string formatDuration(double seconds)
{
    if (seconds < 100)
        return countOf(static_cast<uint64_t>(std::max(std::llround(seconds), 1LL)), "second");
    return seconds < 6000 ? fmt::format("{:.0f} minutes", seconds / 60) : fmt::format("{:.1f} hours", seconds / 3600);
}

std::string formatShape(std::span<const uint64_t> shape)
{
    return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, " × "));
}

} // namespace tierscope
