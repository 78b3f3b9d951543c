// GGUF's blocks of two or three levels.
//   Q1_0   128 weights: f16 d; 16 bytes, lowest bit first                                 +d if set, else -d
//   TQ2_0  256 weights: 64 bytes; f16 d. Bits 2k of byte 32h + m are weight 128h + 32k + m  d x (code - 1)
//   TQ1_0  256 weights: runs of 32, 16 and 4 bytes; f16 d. A byte is 5 trits (4 in the last run) as a base-3 fraction
//          of 256, and trit k of byte m is weight k x run length + m of its run             d x (trit - 1)
#include "tiers/codecs/codecs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tiers/codecs/trits.cpp"
#include <hwy/foreach_target.h>

#include "tiers/codecs/search-inl.h"
#include "tiers/codecs/unpack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {
namespace {

struct TritRounder {
    Floats threshold;
    Floats scale;

    HWY_INLINE Ints code(Floats value) const
    {
        return select(value > threshold, ints(2), select(value < hn::Neg(threshold), ints(0), ints(1)));
    }
    HWY_INLINE Floats decoded(Floats value) const { return toFloats(code(value) - ints(1)) * scale; }
};

/// The weighted mean of the magnitudes above the threshold, which is the best level for them.
HWY_INLINE ScaleFit fitAbove(const LaneBlocks& blocks, Floats threshold)
{
    std::array<Floats, 2> total{floats(0), floats(0)};
    std::array<Floats, 2> sum{floats(0), floats(0)};
    for (size_t at = 0; at < blocks.count; at += 2) {
        for (size_t part = 0; part < 2; ++part) {
            const Floats size = hn::Abs(blocks.values[at + part]);
            const Floats weight = hn::IfThenElseZero(size > threshold, blocks.weights[at + part]);
            total[part] += weight;
            sum[part] = hn::MulAdd(weight, size, sum[part]);
        }
    }
    const Floats scale = divideOrZero(sum[0] + sum[1], total[0] + total[1]);
    return {scale, hn::Neg(scale * (sum[0] + sum[1]))};
}

/// Alternates level and threshold from both ends: the bulk of the block, and its peak. One of them wins outright
/// where the block has an outlier, and both are exact at once where it is already ternary.
HWY_INLINE Floats fitThreeLevels(const LaneBlocks& blocks)
{
    Best best(floats(0), floats(0));
    const Floats half = floats(0.5F);
    const ScaleFit fromPeak = fitAbove(blocks, rangeOf(blocks.values, blocks.count).magnitude() * half);
    best.offer(fromPeak.cost, fromPeak.scale, fromPeak.scale);
    const ScaleFit fromBulk = fitAbove(blocks, fitAbove(blocks, floats(0)).scale * floats(0.8F));
    best.offer(fromBulk.cost, fromBulk.scale, fromBulk.scale);
    return roundToHalf(fitAbove(blocks, fitAbove(blocks, best.first * half).scale * half).scale);
}

/// The best three levels for each block, packed in one of two ways.
template <void (*Put)(Codes trits, Floats scale, LanePacker& out)>
class ThreeLevels : public OneGroup {
public:
    static HWY_INLINE void prepare(const LaneBlocks& blocks) { weighErrors(blocks, {}); }

    HWY_INLINE TritRounder chooseScale(const LaneBlocks& blocks, size_t /*group*/)
    {
        m_scale = fitThreeLevels(blocks);
        return {m_scale * floats(0.5F), m_scale};
    }

    HWY_INLINE void pack(Codes codes, LanePacker& out) const { Put(codes, m_scale, out); }

private:
    Floats m_scale;
};

constexpr CodePlace twoBitRun(size_t run)
{
    return {{run / 4 * 32, static_cast<int>(run % 4) * 2, 2}};
}

HWY_INLINE void putTwoBits(Codes trits, Floats scale, LanePacker& out)
{
    out.putHalf(64, scale);
    for (size_t run = 0; run < 8; ++run)
        out.putRun(twoBitRun(run), &trits[32 * run], 32);
}

HWY_INLINE void decodeTwoBits(const uint8_t* HWY_RESTRICT block, float* HWY_RESTRICT out)
{
    const float scale = halfAt(block + 64);
    HWY_UNROLL(8)
    for (size_t run = 0; run < 8; ++run)
        decodeRun(block, twoBitRun(run), 32, 1, scale, out + 32 * run);
}

struct TritRun {
    size_t firstByte;
    size_t bytes;
    size_t tritsPerByte;

    constexpr size_t weight(size_t byte, size_t trit) const { return firstByte * 5 + trit * bytes + byte; }
};
constexpr std::array<TritRun, 3> kTritRuns{{{0, 32, 5}, {32, 16, 5}, {48, 4, 4}}};
constexpr std::array<int, 5> kPowersOf3{1, 3, 9, 27, 81};

HWY_INLINE void putBase3(Codes trits, Floats scale, LanePacker& out)
{
    for (const TritRun& run : kTritRuns) {
        std::array<Ints, 32> bytes;
        for (size_t byte = 0; byte < run.bytes; ++byte) {
            Ints number = ints(0);
            for (size_t trit = 0; trit < 5; ++trit)
                number = number + number + number + (trit < run.tritsPerByte ? trits[run.weight(byte, trit)] : ints(0));
            // Rounds number x 256 / 243 up.
            bytes[byte] = toInts(hn::MulAdd(toFloats(number), floats(256.0F / 243), floats(0.498F)));
        }
        out.putRun({{run.firstByte, 0, 8}}, bytes.data(), run.bytes);
    }
    out.putHalf(52, scale);
}

class BitNet : public OneGroup {
public:
    static HWY_INLINE void prepare(const LaneBlocks& /*blocks*/) { }

    HWY_INLINE TritRounder chooseScale(const LaneBlocks& blocks, size_t /*group*/)
    {
        m_scale = roundToHalf(floats(blocks.tensorScale));
        return {floats(blocks.tensorScale / 2), m_scale};
    }

    HWY_INLINE void pack(Codes codes, LanePacker& out) const { putBase3(codes, m_scale, out); }

private:
    Floats m_scale;
};

HWY_INLINE void decodeBase3(const uint8_t* HWY_RESTRICT block, float* HWY_RESTRICT out)
{
    const float scale = halfAt(block + 52);
    HWY_UNROLL(3)
    for (const TritRun& run : kTritRuns) {
        HWY_UNROLL(5)
        for (size_t trit = 0; trit < run.tritsPerByte; ++trit) {
            size_t byte = 0;
            for (; byte + kRowLanes <= run.bytes; byte += kRowLanes) {
                const RowInts rest =
                    hn::And(loadBytes(block + run.firstByte + byte) * rowInts(kPowersOf3[trit]), rowInts(255));
                storeScaled(hn::ShiftRight<8>(rest + rest + rest) - rowInts(1), scale, out + run.weight(byte, trit));
            }
            for (; byte < run.bytes; ++byte) {
                const int rest = (block[run.firstByte + byte] * kPowersOf3[trit]) & 255;
                out[run.weight(byte, trit)] = static_cast<float>(((rest * 3) >> 8) - 1) * scale;
            }
        }
    }
}

struct SignRounder {
    Floats scale;

    static HWY_INLINE Ints code(Floats value) { return select(value < floats(0), ints(0), ints(1)); }
    HWY_INLINE Floats decoded(Floats value) const { return hn::IfThenElse(value < floats(0), hn::Neg(scale), scale); }
};

class Signs : public OneGroup {
public:
    static HWY_INLINE void prepare(const LaneBlocks& blocks) { weighErrors(blocks, {}); }

    HWY_INLINE SignRounder chooseScale(const LaneBlocks& blocks, size_t /*group*/)
    {
        m_scale = roundToHalf(fitAbove(blocks, floats(-1)).scale);
        return {m_scale};
    }

    HWY_INLINE void pack(Codes codes, LanePacker& out) const
    {
        out.putHalf(0, m_scale);
        for (size_t word = 0; word < 4; ++word) {
            Ints bits = ints(0);
            for (size_t at = 32; at-- > 0;)
                bits = hn::ShiftLeft<1>(bits) + codes[32 * word + at];
            out.put(2 + 4 * word, bits);
        }
    }

private:
    Floats m_scale;
};

HWY_INLINE void decodeSigns(const uint8_t* HWY_RESTRICT block, float* HWY_RESTRICT out)
{
    const float scale = halfAt(block);
    for (size_t at = 0; at < 128; at += kRowLanes)
        storeScaled(whereBitSet(block[2 + at / 8] >> (at % 8), 2) - rowInts(1), scale, out + at);
}

void encodeTq2(const EncodeBatch& batch)
{
    encodeInLanes<ThreeLevels<putTwoBits>>(batch);
}

void decodeTq2(const DecodeBatch& batch)
{
    decodeEachBlock<decodeTwoBits>(batch);
}

void encodeTq1(const EncodeBatch& batch)
{
    encodeInLanes<ThreeLevels<putBase3>>(batch);
}

void decodeTq1(const DecodeBatch& batch)
{
    decodeEachBlock<decodeBase3>(batch);
}

void encodeQ1(const EncodeBatch& batch)
{
    encodeInLanes<Signs>(batch);
}

void decodeQ1(const DecodeBatch& batch)
{
    decodeEachBlock<decodeSigns>(batch);
}

void encodeTernary(const EncodeBatch& batch)
{
    encodeInLanes<BitNet>(batch);
}

} // namespace
} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tierscope {

HWY_EXPORT(encodeTq2);
HWY_EXPORT(decodeTq2);
HWY_EXPORT(encodeTq1);
HWY_EXPORT(decodeTq1);
HWY_EXPORT(encodeQ1);
HWY_EXPORT(decodeQ1);
HWY_EXPORT(encodeTernary);

CodecPtr codecs::tq2()
{
    return makeBlockCodec({{"TQ2_0"}, {256, 66}, TIERSCOPE_DISPATCH(encodeTq2), TIERSCOPE_DISPATCH(decodeTq2)});
}

CodecPtr codecs::tq1()
{
    return makeBlockCodec({{"TQ1_0"}, {256, 54}, TIERSCOPE_DISPATCH(encodeTq1), TIERSCOPE_DISPATCH(decodeTq1)});
}

CodecPtr codecs::q1()
{
    return makeBlockCodec({{"Q1_0"}, {128, 18}, TIERSCOPE_DISPATCH(encodeQ1), TIERSCOPE_DISPATCH(decodeQ1)});
}

CodecPtr codecs::ternaryBlocks()
{
    return makeBlockCodec({{.key = "ternary", .tensorScale = Codec::TensorScale::Folded},
                           {256, 54},
                           TIERSCOPE_DISPATCH(encodeTernary),
                           TIERSCOPE_DISPATCH(decodeTq1),
                           ternaryScale});
}

} // namespace tierscope
#endif
