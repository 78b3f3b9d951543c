#pragma once

#include "base/bytes.h"
#include "tiers/codec.h"

#include <algorithm>

namespace tierscope {

inline constexpr float kLargestHalf = 65504;
inline constexpr float kSmallestHalf = 0x1p-24F;
inline constexpr float kLargestBf16 = 0x1.FEp127F;

inline float halfToFloat(uint16_t half)
{
    const uint32_t magnitude = half & 0x7FFFU;
    uint32_t bits = (magnitude << 13) + (112U << 23);
    if (magnitude < 0x400)
        bits = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * kSmallestHalf);
    else if (magnitude >= 0x7C00)
        bits |= magnitude > 0x7C00 ? 0x7FC00000U : 0x7F800000U;
    return std::bit_cast<float>(bits | (half & 0x8000U) << 16);
}

inline float halfAt(const uint8_t* bytes)
{
    return halfToFloat(loadValue<uint16_t>(bytes));
}

/// The value of an FP4 E2M1 code. Bit 3 is the sign.
constexpr float e2m1ToFloat(unsigned code)
{
    constexpr std::array<float, 8> magnitudes{0, 0.5F, 1, 1.5F, 2, 3, 4, 6};
    return (code & 8) != 0 ? 0 - magnitudes[code & 7] : magnitudes[code & 7];
}

/// The value of an unsigned FP8 E4M3 code, as ggml reads it: the NaN code 0x7F is zero.
constexpr float e4m3ToFloat(unsigned code)
{
    if (code == 0x7F)
        return 0;
    code &= 0x7F;
    return code < 8 ? static_cast<float>(code) / 512 : std::bit_cast<float>((code + (120 << 3)) << 20);
}

inline constexpr unsigned kTritsPerByte = 5;

/// -1, 0 or 1: the base-3 digit at this place in a byte, less one.
constexpr float tritOf(unsigned byte, unsigned place)
{
    for (; place > 0; --place)
        byte /= 3;
    return static_cast<float>(byte % 3) - 1;
}

/// BitNet b1.58's scale: the mean magnitude, or 1 for a tensor of zeros.
inline float ternaryScale(const Statistics& statistics)
{
    const auto mean =
        static_cast<float>(statistics.sumAbs / static_cast<double>(std::max<uint64_t>(statistics.count, 1)));
    return mean > 0 ? mean : 1;
}

} // namespace tierscope
