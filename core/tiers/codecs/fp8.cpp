// F8_E4M3, a byte to a weight: a sign, four bits of exponent with a bias of 7, and three of mantissa. It has no
// infinity, and the largest code of either sign is NaN. A weight is that value times the tensor's scale.
#include "tiers/codecs/codecs.h"

#include "tiers/codecs/block_codec.h"
#include "tiers/minifloat.h"

#include <cfloat>
#include <cmath>

namespace tierscope {
namespace {

constexpr float kLargest = 448;

void decodeF8E4M3(const DecodeBatch& batch)
{
    static constexpr std::array<float, 256> values = [] {
        std::array<float, 256> table{};
        for (unsigned code = 0; code < 128; ++code) {
            table[code] = code == 0x7F ? NAN : e4m3ToFloat(code);
            table[code + 128] = -table[code];
        }
        return table;
    }();
    for (size_t at = 0; at < batch.blocks; ++at)
        batch.out[at] = values[batch.in[at]] * batch.tensorScale;
}

void encodeF8E4M3(const EncodeBatch& batch)
{
    const EncodeBatch local = batch;
    for (size_t at = 0; at < local.blocks; ++at) {
        const float value = local.values[at] / local.tensorScale;
        const auto bits = std::min(std::bit_cast<uint32_t>(value) & 0x7FFFFFFF, std::bit_cast<uint32_t>(kLargest));
        // Adding 2^20 times the value's power of two rounds it to three bits, and leaves them lowest in the sum.
        const uint32_t exponent = std::max(bits >> 23, 121U);
        const auto rounder = std::bit_cast<float>((exponent + 20) << 23);
        const uint32_t steps = std::bit_cast<uint32_t>(std::bit_cast<float>(bits) + rounder) & 31;
        local.out[at] =
            static_cast<uint8_t>((exponent - 121) * 8 + steps + (std::bit_cast<uint32_t>(value) >> 31 << 7));
    }
}

float scaleOfPeak(const Statistics& statistics)
{
    return statistics.peak > 0 ? std::max(static_cast<float>(statistics.peak / kLargest), FLT_MIN) : 1;
}

} // namespace

CodecPtr codecs::f8E4M3()
{
    return makeBlockCodec(
        {{.key = "F8_E4M3", .tensorScale = Codec::TensorScale::Stored, .largestValue = 0, .takesFeedback = false},
         {1, 1},
         encodeF8E4M3,
         decodeF8E4M3,
         scaleOfPeak});
}

} // namespace tierscope
