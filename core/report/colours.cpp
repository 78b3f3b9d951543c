#include "report/colours.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace tierscope {

Rgb rgbOf(const Tier* tier)
{
    static const std::map<std::string_view, Rgb> colours{
        {"F16", 0xC3CAD5},     {"fp16", 0xC3CAD5},   {"BF16", 0x76808F},   {"Q8_0", 0x2F7FC1},    {"q8", 0x56B4E9},
        {"Q6_K", 0x56B4E9},    {"Q5_1", 0x8FD6C0},   {"Q5_K", 0x10A37A},   {"Q5_0", 0x62BF8E},    {"Q4_1", 0xC9C63C},
        {"q4z", 0xE8D84A},     {"Q4_K", 0xE69F00},   {"q4", 0xE69F00},     {"IQ4_NL", 0xC98F4B},  {"Q4_0", 0xF2C572},
        {"nvfp4", 0x7FA83A},   {"IQ4_XS", 0xE8D84A}, {"MXFP4", 0xA38A2B},  {"Q3_K", 0xD55E00},    {"IQ3_S", 0xEC8763},
        {"IQ3_XXS", 0xB04A3A}, {"Q2_K", 0xCC79A7},   {"IQ2_S", 0xE3A5C8},  {"IQ2_XS", 0xB0558B},  {"IQ2_XXS", 0x8E3F70},
        {"TQ2_0", 0xB39DE8},   {"IQ1_M", 0x9A6FB8},  {"TQ1_0", 0x6F5BB5},  {"ternary", 0x8F6BDB}, {"IQ1_S", 0x7A4E96},
        {"Q1_0", 0x5A5494},    {"Q2_0", 0xC98BC4},   {"F8_E4M3", 0x5F9EB8}};
    const auto found = tier ? colours.find(tier->name) : colours.end();
    return found == colours.end() ? 0x9AA3B0 : found->second;
}

Rgb rampAt(double position, bool isDark)
{
    using Stops = std::array<Rgb, 5>;
    const Stops stops = isDark ? Stops{0x232B3A, 0x4D3D4A, 0x9A4F2E, 0xE8912F, 0xFFE9A8}
                               : Stops{0xEEF3F9, 0xFBE8B8, 0xF7B466, 0xDF6F2C, 0x962D14};
    const double place = 4 * (position > 0 ? std::min(position, 1.0) : 0);
    const size_t stop = std::min(static_cast<size_t>(place), size_t{3});
    Rgb colour = 0;
    for (const int shift : {0, 8, 16})
        colour |= static_cast<Rgb>(std::lround(std::lerp(stops[stop] >> shift & 255, stops[stop + 1] >> shift & 255,
                                                         place - static_cast<double>(stop))))
            << shift;
    return colour;
}

bool isLight(Rgb colour)
{
    return 11 * (colour >> 16) + 16 * (colour >> 8 & 255) + 5 * (colour & 255) > 32 * 128;
}

HeatScale HeatScale::of(std::vector<double> values)
{
    std::erase_if(values, [](double value) { return !std::isfinite(value); });
    if (values.empty())
        return {NAN, NAN};
    std::ranges::sort(values);
    // Zeros are tensors that lose nothing, and say nothing of the others' range.
    const auto positive = std::ranges::upper_bound(values, 0.0);
    const double low = positive == values.end() ? values.front() : positive[(values.end() - positive) / 50];
    return {low, values.back(), low > 0 && values.back() > 4 * low};
}

double HeatScale::positionOf(double value) const
{
    if (!(high > low))
        return value > 0 ? 0.3 : 0;
    const double position = isLogarithmic ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
    return position > 0 ? std::min(position, 1.0) : 0;
}

double HeatScale::valueAt(double position) const
{
    return isLogarithmic ? low * std::pow(high / low, position) : std::lerp(low, high, position);
}

} // namespace tierscope
