#pragma once

#include "base/hash.h"
#include "tiers/row_math.h"
#include "tiers/tier.h"

#include <hwy/highway.h>

#include <bit>
#include <cmath>
#include <map>

namespace tierscope::testing {

using Values = std::vector<float>;

/// Near-normal numbers that are the same with every standard library.
inline Values gaussian(size_t count, float deviation, uint64_t seed = 1)
{
    Values values(count);
    for (size_t at = 0; at < count; ++at) {
        int sum = 0;
        for (const uint64_t part : {0, 1}) {
            for (const uint8_t byte : std::bit_cast<std::array<uint8_t, 8>>(hashBytes(&at, sizeof at, 2 * seed + part)))
                sum += 2 * byte - 255;
        }
        values[at] = static_cast<float>(sum) / 591.2F * deviation;
    }
    return values;
}

/// Spread over several powers of ten, as real importance is.
inline Values importanceRow(size_t columns)
{
    Values values = gaussian(columns, 1, 7);
    for (float& value : values)
        value = 0.01F + value * value * value * value;
    return values;
}

/// For comparing exactly: zeros keep their sign, and every NaN is the same.
inline std::vector<uint32_t> bitsOf(const Values& values)
{
    std::vector<uint32_t> bits(values.size());
    std::ranges::transform(values, bits.begin(),
                           [](float value) { return std::bit_cast<uint32_t>(std::isnan(value) ? NAN : value); });
    return bits;
}

struct RoundTrip {
    std::vector<uint8_t> bytes;
    Values decoded;
    double squaredError = 0;
    double weightedError = 0;
    double relativeError = 0;
};

/// Error sums are worked out here, not by the code under test.
inline void score(RoundTrip& trip, const Values& values, const Values& importance)
{
    double signal = 0;
    for (size_t at = 0; at < values.size(); ++at) {
        const double error = double{values[at]} - trip.decoded[at];
        trip.squaredError += error * error;
        trip.weightedError += error * error * (importance.empty() ? 1 : importance[at % importance.size()]);
        signal += double{values[at]} * values[at];
    }
    trip.relativeError = std::sqrt(trip.squaredError / signal);
}

inline RoundTrip throughCodec(const Codec& codec, const Values& values, size_t columns, const Values& importance = {},
                              const Feedback* feedback = nullptr)
{
    const Extents2D extents{values.size() / columns, columns};
    Statistics statistics;
    std::vector<double> runSizes(values.size() / kRunWeights + 1);
    surveyRow(values.data(), values.size(), statistics, runSizes.data());
    Buffer<uint8_t> buffer;
    const Planes planes = planesIn(buffer, codec, extents);
    codec.encode(values.data(), extents, {codec.tensorScale(statistics), importance, {}, feedback}, planes);
    RoundTrip trip{{planes[0], planes[2] + codec.rowBytes(columns)[2] * extents.rows}, Values(values.size())};
    codec.decode(planes, extents, codec.tensorScale(statistics), trip.decoded.data());
    score(trip, values, importance);
    return trip;
}

/// Every codec of our own, by its key.
inline std::map<std::string, CodecPtr> ownCodecs()
{
    std::map<std::string, CodecPtr> codecs;
    for (const Tier* tier : ggufFormat().tiers())
        codecs[tier->codec()->traits().key] = tier->codec();
    for (const Tier* tier : onnxFormat().tiers()) {
        for (const CodecPtr& codec : tier->codecs)
            codecs[codec->traits().key] = codec;
    }
    return codecs;
}

/// Calls the check with each SIMD target that the CPU has in force.
template <typename Check>
void onEveryTarget(Check check)
{
    for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
        hwy::SetSupportedTargetsForTest(target);
        check(simdTargetName());
    }
    hwy::SetSupportedTargetsForTest(0);
}

inline bool hasFusedMultiplyAdd(const std::string& target)
{
    return target.starts_with("AVX") || target.starts_with("NEON");
}

/// Rows of 512 that encoders tend to trip on.
inline std::map<std::string, Values> awkwardRows()
{
    std::map<std::string, Values> rows{{"zeros", Values(512, 0)},
                                       {"negative zeros", Values(512, -0.0F)},
                                       {"constant", Values(512, 0.375F)},
                                       {"negative constant", Values(512, -3)},
                                       {"outlier", gaussian(512, 0.01F)},
                                       {"lone value", Values(512, 0)},
                                       {"subnormal", gaussian(512, 1e-41F)},
                                       {"fp16 subnormal", gaussian(512, 1e-6F)},
                                       {"beyond fp16", gaussian(512, 1e6F)},
                                       {"huge", gaussian(512, 1e30F)},
                                       {"largest", Values(512, 3.4e38F)},
                                       {"positive", gaussian(512, 0.1F)}};
    rows["outlier"][300] = 50;
    rows["lone value"][17] = -2;
    rows["largest"][1] = -3.4e38F;
    for (float& value : rows["positive"])
        value += 1;
    return rows;
}

} // namespace tierscope::testing
