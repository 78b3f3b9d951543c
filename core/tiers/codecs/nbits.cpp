// The 4-bit blocks of ONNX Runtime's MatMulNBits, with neighbours paired in a byte, the first in the low bits.
//   q4   codes; f16 scale                     scale x (code - 8)
//   q4z  codes; f16 scale; 4-bit zero point   scale x (code - zero point)
#include "tiers/codecs/codecs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tiers/codecs/nbits.cpp"
#include <hwy/foreach_target.h>

#include "tiers/codecs/search-inl.h"
#include "tiers/codecs/unpack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {
namespace {

constexpr std::array kPeaks{-8.0F, -7.65F, -8.35F, -7.3F, -8.7F, -6.9F, -9.2F, -9.9F, 7.0F, 7.45F};
/// Long blocks have rarer peaks, and gain from clipping them harder.
constexpr std::array kLongBlockPeaks{-8.0F, -7.6F, -8.4F, -7.2F, -8.8F, -9.3F, -9.9F, -10.6F, -11.5F, 7.4F};

class Centred : public OneGroup {
public:
    static HWY_INLINE void prepare(const LaneBlocks& blocks) { weighErrors(blocks, {}); }

    HWY_INLINE auto chooseScale(const LaneBlocks& blocks, size_t /*group*/)
    {
        const Group group = groupOf(blocks, 0, blocks.count);
        const IntegerGrid grid(4);
        m_scale = roundScaleToHalf(searchScale(group, grid, group.count > 64 ? kLongBlockPeaks : kPeaks, 8));
        return ScaledRounder(grid, m_scale);
    }

    HWY_INLINE void pack(Codes codes, LanePacker& out) const
    {
        out.putNibblePairs(codes.data(), codes.size());
        out.putHalf(codes.size() / 2, m_scale);
    }

private:
    Floats m_scale;
};

HWY_INLINE IntegerGrid gridAround(Floats zeroPoint)
{
    return {hn::Neg(zeroPoint), floats(15) - zeroPoint};
}

class Shifted : public OneGroup {
public:
    static HWY_INLINE void prepare(const LaneBlocks& blocks) { weighErrors(blocks, {}); }

    HWY_INLINE auto chooseScale(const LaneBlocks& blocks, size_t /*group*/)
    {
        const Group group = groupOf(blocks, 0, blocks.count);
        const Range range = rangeOf(group.values, group.count);
        const Floats lowest = lesser(range.lowest, floats(0));
        const Floats perSpan = inverseOf(greater(range.highest, floats(0)) - lowest);
        Best best(floats(0), floats(8));
        const auto tryAt = [&](Floats inverse, float overhang) HWY_ATTR {
            const Floats zeroPoint = clampTo(hn::Round(hn::NegMulAdd(lowest, inverse, floats(-overhang))), 0, 15);
            const ScaleFit fit = fitScale(group, gridAround(zeroPoint), inverse);
            best.offer(fit.cost, fit.scale, zeroPoint);
        };
        for (const float levels : {15.0F, 15.45F, 14.55F, 15.9F, 14.1F, 16.4F, 17.0F, 17.8F, 19.0F, 13.6F})
            tryAt(perSpan * floats(levels), (levels - 15) / 2);
        const Floats inverse = latticeInverse({group.values, group.count}, floats(0), range.magnitude(), 15);
        if (isAnyFound(inverse))
            tryAt(inverse, 0);
        m_scale = roundScaleToHalf(best.first);
        m_zeroPoint = best.second;
        return ScaledRounder(gridAround(m_zeroPoint), m_scale);
    }

    HWY_INLINE void pack(Codes codes, LanePacker& out) const
    {
        out.putNibblePairs(codes.data(), codes.size());
        out.putHalf(codes.size() / 2, m_scale);
        out.put(codes.size() / 2 + 2, toInts(m_zeroPoint));
    }

private:
    Floats m_scale;
    Floats m_zeroPoint;
};

void encodeQ4(const EncodeBatch& batch)
{
    encodeInLanes<Centred>(batch);
}

void encodeQ4ZeroPoint(const EncodeBatch& batch)
{
    encodeInLanes<Shifted>(batch);
}

void decodeQ4(const DecodeBatch& batch)
{
    const BlockSize size = batch.block;
    const size_t codeBytes = size.weights / 2;
    const uint8_t* block = batch.in;
    float* out = batch.out;
    for (size_t left = batch.blocks; left > 0; --left, block += size.bytes, out += size.weights) {
        const float scale = halfAt(block + codeBytes);
        const RowInts zeroPoint = rowInts(size.bytes > codeBytes + 2 ? block[codeBytes + 2] : 8);
        for (size_t at = 0; at < size.weights; at += kRowLanes)
            storeScaled(loadNibblePairs(block, at) - zeroPoint, scale, out + at);
    }
}

} // namespace
} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tierscope {

HWY_EXPORT(encodeQ4);
HWY_EXPORT(encodeQ4ZeroPoint);
HWY_EXPORT(decodeQ4);

CodecPtr codecs::q4Planes(size_t blockSize)
{
    return makePlanarCodec({{"q4/" + std::to_string(blockSize)},
                            {blockSize, blockSize / 2 + 2},
                            TIERSCOPE_DISPATCH(encodeQ4),
                            TIERSCOPE_DISPATCH(decodeQ4)},
                           blockSize / 2, 2);
}

CodecPtr codecs::q4ZeroPointPlanes(size_t blockSize)
{
    return makePlanarCodec({{"q4z/" + std::to_string(blockSize)},
                            {blockSize, blockSize / 2 + 3},
                            TIERSCOPE_DISPATCH(encodeQ4ZeroPoint),
                            TIERSCOPE_DISPATCH(decodeQ4)},
                           blockSize / 2, 2);
}

} // namespace tierscope
#endif
