// FP4 E2M1 values: codes 0 to 7 are 0, .5, 1, 1.5, 2, 3, 4 and 6, and bit 3 negates.
//   MXFP4        32 weights: u8 e; 16 bytes, weight j low and j + 16 high               value x 2^(e - 127)
//   NVFP4        64 weights: 4 E4M3 scales; 4 x 8 bytes, weight j low and j + 8 high    value x scale x tensor scale
//   ONNX nvfp4   16 weights: 8 bytes, neighbours paired; one E4M3 scale                 value x (scale x tensor scale)
#include "tiers/codecs/codecs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tiers/codecs/fp4.cpp"
#include <hwy/foreach_target.h>

#include "tiers/codecs/search-inl.h"
#include "tiers/codecs/unpack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {
namespace {

/// Twice each value, as a signed byte.
constexpr ByteTable kDoubled{{0, 1, 2, 3, 4, 6, 8, 12, 0, 255, 254, 253, 252, 250, 248, 244}};

HWY_INLINE RowInts doubledValues(RowInts codes)
{
    return hn::ShiftRight<24>(hn::ShiftLeft<24>(lookUp(kDoubled, codes)));
}

struct E2M1Grid {
    static HWY_INLINE Floats level(Floats value, Floats inverse)
    {
        return hn::CopySignToAbs(magnitude(value, inverse), value);
    }

    static HWY_INLINE Ints code(Floats value, Floats inverse)
    {
        const Floats size = magnitude(value, inverse);
        const Floats index = hn::Min(hn::Min(size + size, size + floats(2)), hn::MulAdd(size, floats(0.5F), floats(4)));
        return toInts(index + hn::IfThenElseZero(hn::And(value<floats(0), size> floats(0)), floats(8)));
    }

    static HWY_INLINE Floats magnitude(Floats value, Floats inverse)
    {
        const Floats size = hn::Min(hn::Abs(value * inverse), floats(6));
        const Floats rounder = hn::Max(hn::And(size, fromBits(ints(0x7F800000))), floats(1)) * floats(0x1p22F);
        return (size + rounder) - rounder;
    }
};

/// Rounds weights that are far too large or small to square, by way of a factor that brings them near 1.
class FactoredRounder {
public:
    HWY_INLINE FactoredRounder(Floats factor, Floats scale)
        : m_factor(factor)
        , m_rounder(E2M1Grid(), scale)
    {
    }

    HWY_INLINE Ints code(Floats value) const { return m_rounder.code(value * m_factor); }
    HWY_INLINE Floats decoded(Floats value) const { return m_rounder.decoded(value * m_factor) / m_factor; }

private:
    Floats m_factor;
    ScaledRounder<E2M1Grid> m_rounder;
};

/// A copy of a group's values times the factor.
template <size_t Count>
class FactoredGroup {
public:
    HWY_INLINE FactoredGroup(const LaneBlocks& blocks, size_t index, Floats factor)
        : m_weights(blocks.weights + index * Count)
    {
        for (size_t at = 0; at < Count; ++at)
            m_values[at] = blocks.values[index * Count + at] * factor;
    }

    HWY_INLINE Group group() const { return {m_values.data(), m_weights, Count}; }

private:
    std::array<Floats, Count> m_values;
    const Floats* m_weights;
};

class Microscaled : public OneGroup {
public:
    static HWY_INLINE void prepare(const LaneBlocks& blocks) { weighByImportance(blocks); }

    HWY_INLINE FactoredRounder chooseScale(const LaneBlocks& blocks, size_t /*group*/)
    {
        // The exponent that puts the peak between 4 and 8. Its neighbours trade clipping against coarseness.
        const Ints peakExponent = hn::ShiftRight<23>(bitsOf(hn::Abs(rangeOf(blocks.values, 32).magnitude())));
        const Ints exponent = hn::Min(hn::Max(peakExponent - ints(2), ints(1)), ints(251));
        const Floats factor = fromBits(hn::ShiftLeft<23>(ints(254) - exponent));
        const FactoredGroup<32> factored(blocks, 0, factor);
        Best best(floats(1), floats(0));
        for (const float step : {0.0F, 1.0F, -1.0F}) {
            const Floats scale = floats(step < 0 ? 0.5F : 1 + step);
            best.offer(errorAt(factored.group(), E2M1Grid(), scale), scale, floats(step));
        }
        m_exponent = exponent + toInts(best.second);
        return {factor, best.first};
    }

    HWY_INLINE void pack(Codes codes, LanePacker& out) const
    {
        out.put(0, m_exponent);
        out.putRun({{1, 0, 4}}, codes.data(), 16);
        out.putRun({{1, 4, 4}}, &codes[16], 16);
    }

private:
    Ints m_exponent;
};

HWY_INLINE void decodeMicroscaled(const uint8_t* HWY_RESTRICT block, float* HWY_RESTRICT out)
{
    const uint32_t exponent = block[0];
    const auto halfScale = std::bit_cast<float>(exponent < 2 ? 0x00200000U << exponent : (exponent - 1) << 23);
    for (size_t at = 0; at < 32; at += kRowLanes)
        storeScaled(doubledValues(loadField(block, {1 + at % 16, at < 16 ? 0 : 4, 4})), halfScale, out + at);
}

HWY_INLINE Floats e4m3Value(Floats code)
{
    return hn::IfThenElse(code < floats(8), code * floats(1.0F / 512),
                          fromBits(hn::ShiftLeft<20>(toInts(code) + ints(120 << 3))));
}

HWY_INLINE Floats nearestE4m3Code(Floats value)
{
    const Ints normal = hn::ShiftRight<20>(bitsOf(value) + ints(1 << 19)) - ints(120 << 3);
    return hn::IfThenElse(value < floats(0x1p-6F), hn::Round(value * floats(512)), toFloats(normal));
}

template <bool Planar>
class TwoLevel {
public:
    static constexpr size_t groupWeights(size_t /*blockWeights*/) { return 16; }

    static HWY_INLINE void prepare(const LaneBlocks& blocks) { weighByImportance(blocks); }

    HWY_INLINE FactoredRounder chooseScale(const LaneBlocks& blocks, size_t index)
    {
        const Floats factor = floats(1 / blocks.tensorScale);
        const FactoredGroup<16> factored(blocks, index, factor);
        const Group group = factored.group();
        const Floats nominal = nearestE4m3Code(hn::Abs(rangeOf(group.values, 16).magnitude()) * floats(1.0F / 6));
        Best best(floats(0), floats(0));
        // The peak at about 6, or at about 4, where the levels below it are closer together.
        for (const float step : {0.0F, -1.0F, 1.0F, 4.0F, 5.0F}) {
            const Floats code = clampTo(nominal + floats(step), 0, 0x7E);
            const Floats scale = e4m3Value(code);
            best.offer(errorAt(group, E2M1Grid(), scale), scale, code);
        }
        m_scales[index] = toInts(best.second);
        return {factor, best.first};
    }

    HWY_INLINE void pack(Codes codes, LanePacker& out) const
    {
        if constexpr (Planar) {
            out.put(8, m_scales[0]);
            out.putNibblePairs(codes.data(), 16);
        } else {
            for (size_t index = 0; index < m_scales.size(); ++index) {
                out.put(index, m_scales[index]);
                out.putRun({{4 + 8 * index, 0, 4}}, &codes[16 * index], 8);
                out.putRun({{4 + 8 * index, 4, 4}}, &codes[16 * index + 8], 8);
            }
        }
    }

private:
    std::array<Ints, Planar ? 1 : 4> m_scales;
};

constexpr std::array<float, 256> makeHalfScales()
{
    std::array<float, 256> scales{};
    for (unsigned code = 0; code < scales.size(); ++code)
        scales[code] = e4m3ToFloat(code) / 2;
    return scales;
}
constexpr std::array<float, 256> kHalfScales = makeHalfScales();

void encodeMxfp4(const EncodeBatch& batch)
{
    encodeInLanes<Microscaled>(batch);
}

void decodeMxfp4(const DecodeBatch& batch)
{
    decodeEachBlock<decodeMicroscaled>(batch);
}

void encodeNvfp4Blocks(const EncodeBatch& batch)
{
    encodeInLanes<TwoLevel<false>>(batch);
}

void decodeNvfp4Blocks(const DecodeBatch& batch)
{
    const DecodeBatch local = batch;
    for (size_t run = 0; run < local.blocks * 4; ++run) {
        const uint8_t* block = local.in + run / 4 * local.block.bytes;
        const float scale = kHalfScales[block[run % 4]] * local.tensorScale;
        for (size_t at = 0; at < 16; at += kRowLanes) {
            const RowInts codes = loadField(block, {4 + run % 4 * 8 + at % 8, at < 8 ? 0 : 4, 4});
            storeScaled(doubledValues(codes), scale, local.out + run * 16 + at);
        }
    }
}

void encodeNvfp4Planes(const EncodeBatch& batch)
{
    encodeInLanes<TwoLevel<true>>(batch);
}

void decodeNvfp4Planes(const DecodeBatch& batch)
{
    const DecodeBatch local = batch;
    for (size_t run = 0; run < local.blocks; ++run) {
        const uint8_t* block = local.in + run * local.block.bytes;
        const float scale = kHalfScales[block[8]] * local.tensorScale;
        for (size_t at = 0; at < 16; at += kRowLanes)
            storeScaled(doubledValues(loadNibblePairs(block, at)), scale, local.out + run * 16 + at);
    }
}

} // namespace
} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tierscope {

HWY_EXPORT(encodeMxfp4);
HWY_EXPORT(decodeMxfp4);
HWY_EXPORT(encodeNvfp4Blocks);
HWY_EXPORT(decodeNvfp4Blocks);
HWY_EXPORT(encodeNvfp4Planes);
HWY_EXPORT(decodeNvfp4Planes);

namespace {

/// Puts the tensor's peak at the largest value times the largest block scale.
float twoLevelScale(const Statistics& statistics)
{
    return statistics.peak > 0 ? std::max(static_cast<float>(statistics.peak / (6 * 448)), FLT_MIN) : 1;
}

} // namespace

CodecPtr codecs::mxfp4()
{
    return makeBlockCodec({{.key = "MXFP4", .largestValue = 0},
                           {32, 17},
                           TIERSCOPE_DISPATCH(encodeMxfp4),
                           TIERSCOPE_DISPATCH(decodeMxfp4)});
}

CodecPtr codecs::nvfp4Blocks()
{
    return makeBlockCodec({{.key = "NVFP4", .tensorScale = Codec::TensorScale::Stored, .largestValue = 0},
                           {64, 36},
                           TIERSCOPE_DISPATCH(encodeNvfp4Blocks),
                           TIERSCOPE_DISPATCH(decodeNvfp4Blocks),
                           twoLevelScale});
}

CodecPtr codecs::nvfp4Planes()
{
    return makePlanarCodec({{.key = "nvfp4 planes", .tensorScale = Codec::TensorScale::Stored, .largestValue = 0},
                            {16, 9},
                            TIERSCOPE_DISPATCH(encodeNvfp4Planes),
                            TIERSCOPE_DISPATCH(decodeNvfp4Planes),
                            twoLevelScale},
                           8, 1);
}

} // namespace tierscope
#endif
