// GGUF's blocks of 32 weights. In the 16 code bytes, byte j holds weight j in its low half and j + 16 in its high one.
//   Q8_0  f16 d; 32 x i8                                 d x code
//   Q4_0  f16 d; 16 code bytes                           d x (code - 8)
//   Q5_0  f16 d; u32 of fifth bits; 16 code bytes        d x (code - 16)
//   Q4_1  f16 d; f16 m; 16 code bytes                    d x code + m
//   Q5_1  f16 d; f16 m; u32 of fifth bits; 16 code bytes d x code + m
// And one of 64 weights, four to a byte and the first lowest:
//   Q2_0  f16 d; 16 code bytes                           d x (code - 1)
#include "tiers/codecs/codecs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tiers/codecs/small_blocks.cpp"
#include <hwy/foreach_target.h>

#include "tiers/codecs/search-inl.h"
#include "tiers/codecs/unpack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {
namespace {

constexpr size_t kWeights = 32;

constexpr Emphasis kEmphasis{.withImportance = 0.25F};
constexpr std::array kPeaks4{-8.0F, -7.5F, -8.5F};
constexpr std::array kPeaks5{-16.0F, -15.6F, -16.4F, -15.2F, -14.7F, 15.1F};
constexpr std::array kWeightedPeaks4{-8.0F, -7.75F, -8.25F, -7.5F, -8.5F, -7.25F,
                                     -8.8F, -7.0F,  -6.7F,  -9.2F, 7.0F,  7.4F};
constexpr std::array kWeightedPeaks5{-16.0F,  -15.75F, -16.25F, -15.5F, -16.5F, -15.25F,
                                     -16.85F, -15.0F,  -14.7F,  -14.4F, 15.0F,  15.3F};
constexpr std::array<Overhang, 3> kOverhangs{{{0, 0}, {0.35F, -0.1F}, {-0.1F, 0.35F}}};
constexpr std::array<Overhang, 12> kWeightedOverhangs{{{0, 0},
                                                       {0.35F, 0},
                                                       {0, 0.35F},
                                                       {-0.35F, 0},
                                                       {0, -0.35F},
                                                       {0.35F, 0.35F},
                                                       {-0.35F, 0.35F},
                                                       {0.35F, -0.35F},
                                                       {-0.35F, -0.35F},
                                                       {0.75F, 0.1F},
                                                       {0.1F, 0.75F},
                                                       {-0.7F, 0}}};

template <int Bits>
HWY_INLINE void putCodes(LanePacker& out, size_t byte, Codes codes)
{
    if constexpr (Bits == 5) {
        Ints fifthBits = ints(0);
        for (size_t at = kWeights; at-- > 0;)
            fifthBits = hn::Or(hn::ShiftLeft<1>(fifthBits), hn::ShiftRight<4>(codes[at]));
        out.put(byte, fifthBits);
        byte += 4;
    }
    out.putRun({{byte, 0, 4}}, codes.data(), 16);
    out.putRun({{byte, 4, 4}}, &codes[16], 16);
}

template <int Bits>
HWY_INLINE RowInts codesAt(const uint8_t* bytes, size_t at)
{
    const RowInts low = loadField(bytes, {(Bits == 5 ? 4 : 0) + at % 16, at < 16 ? 0 : 4, 4});
    if constexpr (Bits == 5)
        return hn::Or(low, whereBitSet(loadValue<uint32_t>(bytes) >> at, 16));
    return low;
}

/// Without importance ggml does not search these types at all, so the search here is kept as short as its one pass.
struct SmallBlock : OneGroup {
    static HWY_INLINE void prepare(const LaneBlocks& blocks)
    {
        if (blocks.hasImportance)
            weighErrors(blocks, kEmphasis);
    }
};

template <int Bits>
class Symmetric : public SmallBlock {
public:
    HWY_INLINE auto chooseScale(const LaneBlocks& blocks, size_t /*group*/)
    {
        constexpr float reach = 1 << (Bits - 1);
        const IntegerGrid grid(Bits);
        m_scale = roundScaleToHalf(
            blocks.hasImportance
                ? searchScale(groupOf(blocks, 0, kWeights), grid, Bits == 4 ? kWeightedPeaks4 : kWeightedPeaks5, reach)
                : searchScale(PlainGroup{blocks.values, kWeights}, grid,
                              Bits == 4 ? std::span<const float>(kPeaks4) : kPeaks5, reach));
        return ScaledRounder(grid, m_scale);
    }

    HWY_INLINE void pack(Codes codes, LanePacker& out) const
    {
        out.putHalf(0, m_scale);
        putCodes<Bits>(out, 2, codes);
    }

private:
    Floats m_scale;
};

template <int Bits>
HWY_INLINE void decodeSymmetric(const uint8_t* HWY_RESTRICT block, float* HWY_RESTRICT out)
{
    const float scale = halfAt(block);
    for (size_t at = 0; at < kWeights; at += kRowLanes)
        storeScaled(codesAt<Bits>(block + 2, at) - rowInts(1 << (Bits - 1)), scale, out + at);
}

template <int Bits>
class WithOffset : public SmallBlock {
public:
    HWY_INLINE AffineRounder chooseScale(const LaneBlocks& blocks, size_t /*group*/)
    {
        const Affine fitted = fit(blocks);
        m_stored = {roundScaleToHalf(fitted.scale), roundToHalf(fitted.offset)};
        return {m_stored, kTop};
    }

    HWY_INLINE void pack(Codes codes, LanePacker& out) const
    {
        out.putHalf(0, m_stored.scale);
        out.putHalf(2, m_stored.offset);
        putCodes<Bits>(out, 4, codes);
    }

private:
    static constexpr float kTop = (1 << Bits) - 1;

    static HWY_INLINE Affine fit(const LaneBlocks& blocks)
    {
        if (!blocks.hasImportance) {
            AffineSearch search(PlainGroup{blocks.values, kWeights}, kTop, false);
            search.tryEach(std::span(kOverhangs).first(Bits == 4 ? 1 : 3));
            search.tryLattice();
            return search.best().affine;
        }
        AffineSearch search(groupOf(blocks, 0, kWeights), kTop, false);
        search.tryEach(kWeightedOverhangs);
        search.polish();
        search.tryLattice();
        return search.best().affine;
    }

    Affine m_stored;
};

template <int Bits>
HWY_INLINE void decodeOffset(const uint8_t* HWY_RESTRICT block, float* HWY_RESTRICT out)
{
    const float scale = halfAt(block);
    const float offset = halfAt(block + 2);
    for (size_t at = 0; at < kWeights; at += kRowLanes)
        storeAffine(codesAt<Bits>(block + 4, at), scale, offset, out + at);
}

class Bytes : public OneGroup {
public:
    static HWY_INLINE void prepare(const LaneBlocks& /*blocks*/) { }

    HWY_INLINE auto chooseScale(const LaneBlocks& blocks, size_t /*group*/)
    {
        const Floats peak = rangeOf(blocks.values, kWeights).magnitude();
        const Floats inverse = latticeInverse({blocks.values, kWeights}, floats(0), peak, 127);
        m_scale = roundScaleToHalf(hn::IfThenElse(hn::And(inverse > floats(0), inverse * peak < floats(126.5F)),
                                                  inverseOf(inverse), peak * floats(1.0F / 127)));
        // ggml's dot products cannot take -128.
        return ScaledRounder(IntegerGrid(floats(-127), floats(127)), m_scale);
    }

    HWY_INLINE void pack(Codes codes, LanePacker& out) const
    {
        std::array<Ints, kWeights> bytes;
        for (size_t at = 0; at < kWeights; ++at)
            bytes[at] = hn::And(codes[at] - ints(127), ints(0xFF));
        out.putHalf(0, m_scale);
        out.putRun({{2, 0, 8}}, bytes.data(), kWeights);
    }

private:
    Floats m_scale;
};

HWY_INLINE void decodeBytes(const uint8_t* HWY_RESTRICT block, float* HWY_RESTRICT out)
{
    const float scale = halfAt(block);
    for (size_t at = 0; at < kWeights; at += kRowLanes)
        storeScaled(loadSignedBytes(block + 2 + at), scale, out + at);
}

class TwoBits : public OneGroup {
public:
    static HWY_INLINE void prepare(const LaneBlocks& blocks) { weighErrors(blocks, kEmphasis); }

    HWY_INLINE auto chooseScale(const LaneBlocks& blocks, size_t /*group*/)
    {
        // The first keeps ternary weights as they are.
        static constexpr std::array peaks{1.0F, 2.0F, 2.4F, 2.9F, 3.6F, -1.9F, -2.5F};
        const IntegerGrid grid(floats(-1), floats(2));
        m_scale = roundScaleToHalf(searchScale(groupOf(blocks, 0, 2 * kWeights), grid, peaks));
        return ScaledRounder(grid, m_scale);
    }

    HWY_INLINE void pack(Codes codes, LanePacker& out) const
    {
        out.putHalf(0, m_scale);
        for (size_t first = 0; first < codes.size(); first += 16) {
            Ints word = ints(0);
            for (size_t at = first + 16; at-- > first;)
                word = hn::Or(hn::ShiftLeft<2>(word), codes[at]);
            out.put(2 + first / 4, word);
        }
    }

private:
    Floats m_scale;
};

HWY_INLINE void decodeTwoBits(const uint8_t* HWY_RESTRICT block, float* HWY_RESTRICT out)
{
    const float scale = halfAt(block);
    for (size_t at = 0; at < 2 * kWeights; at += kRowLanes) {
        const RowInts shifts = hn::Iota(RowIntTag(), static_cast<int32_t>(at % 8));
        const RowInts codes = rowInts(loadValue<uint16_t>(block + 2 + at / 8 * 2)) >> (shifts + shifts);
        storeScaled(hn::And(codes, rowInts(3)) - rowInts(1), scale, out + at);
    }
}

void encodeQ2Type0(const EncodeBatch& batch)
{
    encodeInLanes<TwoBits>(batch);
}

void decodeQ2Type0(const DecodeBatch& batch)
{
    decodeEachBlock<decodeTwoBits>(batch);
}

void encodeQ8Type0(const EncodeBatch& batch)
{
    encodeInLanes<Bytes>(batch);
}

void decodeQ8Type0(const DecodeBatch& batch)
{
    decodeEachBlock<decodeBytes>(batch);
}

void encodeQ5Type0(const EncodeBatch& batch)
{
    encodeInLanes<Symmetric<5>>(batch);
}

void decodeQ5Type0(const DecodeBatch& batch)
{
    decodeEachBlock<decodeSymmetric<5>>(batch);
}

void encodeQ4Type0(const EncodeBatch& batch)
{
    encodeInLanes<Symmetric<4>>(batch);
}

void decodeQ4Type0(const DecodeBatch& batch)
{
    decodeEachBlock<decodeSymmetric<4>>(batch);
}

void encodeQ5Type1(const EncodeBatch& batch)
{
    encodeInLanes<WithOffset<5>>(batch);
}

void decodeQ5Type1(const DecodeBatch& batch)
{
    decodeEachBlock<decodeOffset<5>>(batch);
}

void encodeQ4Type1(const EncodeBatch& batch)
{
    encodeInLanes<WithOffset<4>>(batch);
}

void decodeQ4Type1(const DecodeBatch& batch)
{
    decodeEachBlock<decodeOffset<4>>(batch);
}

} // namespace
} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tierscope {

HWY_EXPORT(encodeQ2Type0);
HWY_EXPORT(decodeQ2Type0);
HWY_EXPORT(encodeQ8Type0);
HWY_EXPORT(decodeQ8Type0);
HWY_EXPORT(encodeQ5Type0);
HWY_EXPORT(decodeQ5Type0);
HWY_EXPORT(encodeQ4Type0);
HWY_EXPORT(decodeQ4Type0);
HWY_EXPORT(encodeQ5Type1);
HWY_EXPORT(decodeQ5Type1);
HWY_EXPORT(encodeQ4Type1);
HWY_EXPORT(decodeQ4Type1);

CodecPtr codecs::q8Type0()
{
    return makeBlockCodec({{"Q8_0"}, {32, 34}, TIERSCOPE_DISPATCH(encodeQ8Type0), TIERSCOPE_DISPATCH(decodeQ8Type0)});
}

CodecPtr codecs::q5Type0()
{
    return makeBlockCodec({{"Q5_0"}, {32, 22}, TIERSCOPE_DISPATCH(encodeQ5Type0), TIERSCOPE_DISPATCH(decodeQ5Type0)});
}

CodecPtr codecs::q4Type0()
{
    return makeBlockCodec({{"Q4_0"}, {32, 18}, TIERSCOPE_DISPATCH(encodeQ4Type0), TIERSCOPE_DISPATCH(decodeQ4Type0)});
}

CodecPtr codecs::q2Type0()
{
    return makeBlockCodec({{"Q2_0"}, {64, 18}, TIERSCOPE_DISPATCH(encodeQ2Type0), TIERSCOPE_DISPATCH(decodeQ2Type0)});
}

CodecPtr codecs::q5Type1()
{
    return makeBlockCodec({{"Q5_1"}, {32, 24}, TIERSCOPE_DISPATCH(encodeQ5Type1), TIERSCOPE_DISPATCH(decodeQ5Type1)});
}

CodecPtr codecs::q4Type1()
{
    return makeBlockCodec({{"Q4_1"}, {32, 20}, TIERSCOPE_DISPATCH(encodeQ4Type1), TIERSCOPE_DISPATCH(decodeQ4Type1)});
}

} // namespace tierscope
#endif
