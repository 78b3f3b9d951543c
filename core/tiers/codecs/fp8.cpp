// F8_E4M3, a byte to a weight: a sign, four bits of exponent with a bias of 7, and three of mantissa. It has no
// infinity, and the largest code of either sign is NaN. A weight is that value times the tensor's scale.
#include "tiers/codecs/codecs.h"

#include "base/error.h"
#include "tiers/codecs/block_codec.h"
#include "tiers/minifloat.h"

#include <cmath>

namespace tierscope {
namespace {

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

void refuseF8E4M3(const EncodeBatch& /*batch*/)
{
    throw Error("F8_E4M3 is read, and never written.");
}

} // namespace

CodecPtr codecs::f8E4M3()
{
    return makeBlockCodec({{.key = "F8_E4M3", .tensorScale = Codec::TensorScale::Stored, .largestValue = 0},
                           {1, 1},
                           refuseF8E4M3,
                           decodeF8E4M3});
}

} // namespace tierscope
