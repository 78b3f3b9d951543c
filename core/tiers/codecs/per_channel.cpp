// ONNX q8: a plane of i8 codes from -127 to 127, and a plane of one f32 scale per row. Value = scale x code.
#include "tiers/codecs/codecs.h"
#include "tiers/codecs/row_levels.h"
#include "tiers/row_math.h"

#include <cfloat>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tiers/codecs/per_channel.cpp"
#include <cmath>
#include <hwy/foreach_target.h>

#include "tiers/codecs/unpack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {
namespace {

void encodeRow(const float* values, size_t count, float scale, int8_t* codes)
{
    const hn::Rebind<int8_t, FloatTag> byteTag;
    const float inverse = 1 / scale;
    size_t at = 0;
    for (; at + kLanes <= count; at += kLanes)
        hn::StoreU(hn::DemoteTo(byteTag, toInts(hn::LoadU(FloatTag(), values + at) * floats(inverse))), byteTag,
                   codes + at);
    for (; at < count; ++at)
        codes[at] = static_cast<int8_t>((values[at] * inverse + kRounder) - kRounder);
}

void decodeRow(const uint8_t* codes, size_t count, float scale, float* out)
{
    size_t at = 0;
    for (; at + kRowLanes <= count; at += kRowLanes)
        storeScaled(loadSignedBytes(codes + at), scale, out + at);
    for (; at < count; ++at)
        out[at] = static_cast<float>(static_cast<int8_t>(codes[at])) * scale;
}

} // namespace
} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tierscope {

HWY_EXPORT(encodeRow);
HWY_EXPORT(decodeRow);

namespace {

float largestPairSum(const float* values, size_t count)
{
    float largest = 0;
    for (size_t at = 1; at < count; at += 2)
        largest = std::max(largest, std::abs(values[at - 1] + values[at]));
    return largest;
}

/// Feedback may have moved a pair past the bound that its scale was chosen for.
void boundPairSums(int8_t* codes, size_t count)
{
    for (size_t at = 1; at < count; at += 2) {
        const int sum = codes[at - 1] + codes[at];
        const int excess = sum - std::clamp(sum, -128, 128);
        codes[at - 1] = static_cast<int8_t>(codes[at - 1] - excess / 2);
        codes[at] = static_cast<int8_t>(codes[at] - (excess - excess / 2));
    }
}

class PerChannelCodec final : public Codec {
public:
    PerChannelCodec(const std::string& key, float top, bool boundsPairs,
                    int leastExponent = codecs::kLeastScaleExponent)
        : Codec({.key = leastExponent > codecs::kLeastScaleExponent ? key + std::to_string(leastExponent) : key,
                 .largestValue = 0})
        , m_leastScale(std::ldexp(1.0F, leastExponent))
        , m_top(top)
        , m_boundsPairs(boundsPairs)
    {
    }

    PlaneSizes rowBytes(size_t columns) const override { return {columns, sizeof(float)}; }

    void encode(const float* values, Extents2D extents, const Guidance& guidance, const Planes& out) const override
    {
        auto* codes = reinterpret_cast<int8_t*>(out[0]);
        std::vector<float> scales(extents.rows);
        for (size_t row = 0; row < extents.rows; ++row) {
            const size_t start = row * extents.columns;
            float peak =
                guidance.rowPeaks.empty() ? largestMagnitude(values + start, extents.columns) : guidance.rowPeaks[row];
            if (m_boundsPairs)
                peak = std::max(peak, largestPairSum(values + start, extents.columns));
            // The upper bound keeps 127 x scale finite.
            scales[row] = peak > 0 ? std::clamp(peak / m_top, m_leastScale, FLT_MAX / (m_top + 0.01F)) : 1;
            if (!guidance.feedback)
                HWY_DYNAMIC_DISPATCH(encodeRow)(values + start, extents.columns, scales[row], codes + start);
        }
        if (guidance.feedback)
            roundRowsWithFeedback(values, extents, scales, m_top, *guidance.feedback, codes);
        for (size_t row = 0; m_boundsPairs && row < extents.rows; ++row)
            boundPairSums(codes + row * extents.columns, extents.columns);
        std::ranges::copy(std::as_bytes(std::span(scales)), reinterpret_cast<std::byte*>(out[1]));
    }

    void decode(const Planes& in, Extents2D extents, float /*tensorScale*/, float* out) const override
    {
        for (size_t row = 0; row < extents.rows; ++row) {
            const size_t start = row * extents.columns;
            const auto scale = loadValue<float>(in[1] + row * sizeof(float));
            HWY_DYNAMIC_DISPATCH(decodeRow)(in[0] + start, extents.columns, scale, out + start);
        }
    }

private:
    float m_leastScale;
    float m_top;
    bool m_boundsPairs;
};

} // namespace

CodecPtr codecs::q8PerChannel()
{
    return std::make_shared<PerChannelCodec>("q8", 127, false);
}

const CodecPtr& codecs::q8ForIntegerKernels(bool pairsNeighbours, int leastExponent)
{
    static const std::vector<CodecPtr> all = [] {
        std::vector<CodecPtr> made;
        for (int exponent = kLeastScaleExponent; exponent <= 0; ++exponent) {
            made.push_back(std::make_shared<PerChannelCodec>("q8 half", 64, false, exponent));
            made.push_back(std::make_shared<PerChannelCodec>("q8 pairs", 127, true, exponent));
        }
        return made;
    }();
    const auto place = static_cast<size_t>(std::clamp(leastExponent, kLeastScaleExponent, 0) - kLeastScaleExponent);
    return all[2 * place + (pairsNeighbours ? 1 : 0)];
}

} // namespace tierscope
#endif
