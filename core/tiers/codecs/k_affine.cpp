// K-quants with a minimum: 256 weights, each d x scale x code - dmin x minimum, with a scale and minimum per group.
//   Q4_K  f16 d; f16 dmin; 12 bytes of 6-bit scales and minimums; 128 code bytes      8 groups of 32
//   Q5_K  the same, with 32 bytes of fifth bits before the codes
//   Q2_K  16 bytes of 4-bit scale and minimum; 64 code bytes; f16 d; f16 dmin         16 groups of 16
#include "tiers/codecs/codecs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tiers/codecs/k_affine.cpp"
#include <hwy/foreach_target.h>

#include "tiers/codecs/search-inl.h"
#include "tiers/codecs/unpack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {
namespace {

template <int Bits>
struct WideLayout {
    static constexpr size_t kGroupWeights = 32;
    static constexpr float kTopCode = (1 << Bits) - 1;
    static constexpr float kTopScale = 63;
    static constexpr size_t kUnitsAt = 0;
    static constexpr Emphasis kEmphasis{1.0F, 0.25F};
    static constexpr std::array<Overhang, 9> kOverhangs{{{0, 0},
                                                         {0.35F, 0},
                                                         {0, 0.35F},
                                                         {-0.35F, 0},
                                                         {0, -0.35F},
                                                         {0.35F, 0.35F},
                                                         {-0.35F, 0.35F},
                                                         {0.35F, -0.35F},
                                                         {-0.35F, -0.35F}}};
    static constexpr size_t kPlainOverhangs = 6;

    static constexpr CodePlace codes(size_t group)
    {
        const BitField low{(Bits == 5 ? 48 : 16) + group / 2 * 32, static_cast<int>(group % 2) * 4, 4};
        return {low, {16, static_cast<int>(group), Bits - 4}};
    }

    /// Groups 4 to 7 keep their top two bits above the six of groups 0 to 3.
    static constexpr CodePlace scale(size_t group)
    {
        return group < 4 ? CodePlace{{4 + group, 0, 6}} : CodePlace{{8 + group, 0, 4}, {group, 6, 2}};
    }

    static constexpr CodePlace minimum(size_t group)
    {
        return group < 4 ? CodePlace{{8 + group, 0, 6}} : CodePlace{{8 + group, 4, 4}, {4 + group, 6, 2}};
    }
};

struct TwoBitLayout {
    static constexpr size_t kGroupWeights = 16;
    static constexpr float kTopCode = 3;
    static constexpr float kTopScale = 15;
    static constexpr size_t kUnitsAt = 80;
    static constexpr Emphasis kEmphasis{2.0F, 0.5F};
    static constexpr std::array<Overhang, 6> kOverhangs{
        {{0, 0}, {0.4F, 0}, {0, 0.4F}, {0.4F, 0.4F}, {0.9F, 0.2F}, {0.2F, 0.9F}}};
    static constexpr size_t kPlainOverhangs = kOverhangs.size();

    static constexpr CodePlace codes(size_t group)
    {
        return {{16 + group / 8 * 32 + group % 2 * 16, static_cast<int>(group % 8 / 2) * 2, 2}};
    }
    static constexpr CodePlace scale(size_t group) { return {{group, 0, 4}}; }
    static constexpr CodePlace minimum(size_t group) { return {{group, 4, 4}}; }
};

template <class Layout>
class AffineSuperBlock {
public:
    static constexpr size_t groupWeights(size_t /*blockWeights*/) { return Layout::kGroupWeights; }

    HWY_INLINE void prepare(const LaneBlocks& blocks)
    {
        weighErrors(blocks, Layout::kEmphasis);
        Floats largestScale = floats(0);
        Floats lowestOffset = floats(0);
        for (size_t index = 0; index < kGroups; ++index) {
            m_fits[index] = fit(groupOf(blocks, index, Layout::kGroupWeights), blocks.hasImportance);
            largestScale = greater(largestScale, m_fits[index].affine.scale);
            lowestOffset = lesser(lowestOffset, m_fits[index].affine.offset);
        }
        m_scaleUnit = roundScaleToHalf(largestScale * floats(1 / Layout::kTopScale));
        m_minimumUnit = roundScaleToHalf(hn::Abs(lowestOffset) * floats(1 / Layout::kTopScale));
    }

    HWY_INLINE AffineRounder chooseScale(const LaneBlocks& blocks, size_t index)
    {
        // A column of great importance wants a level right on it, and more pairs give more chances of one.
        static constexpr std::array allSides{-0.5F, 0.5F, -1.5F, 1.5F, -2.5F, 2.5F};
        const Group group = groupOf(blocks, index, Layout::kGroupWeights);
        const AffineFit fitted = blocks.valuesMove ? fit(group, blocks.hasImportance) : m_fits[index];
        const Floats perScaleUnit = inverseOf(m_scaleUnit);
        const Floats perMinimumUnit = inverseOf(m_minimumUnit);
        const Floats meanLevel = divideOrZero(fitted.mean - fitted.affine.offset, fitted.affine.scale);
        Best best(floats(0), floats(0));
        // The integers either side of the fitted scale; for each, those either side of the minimum that keeps the mean.
        for (const float scaleSide : std::span(allSides.data(), blocks.hasImportance ? 6 : 2)) {
            const Floats scale = nearestMultiple(fitted.affine.scale, perScaleUnit, scaleSide);
            const Floats wanted = hn::MulSub(scale * m_scaleUnit, meanLevel, fitted.mean);
            for (const float minimumSide : {-0.5F, 0.5F}) {
                const Floats minimum = nearestMultiple(wanted, perMinimumUnit, minimumSide);
                best.offer(errorAt(group, stored(scale, minimum), Layout::kTopCode), scale, minimum);
            }
        }
        m_scales[index] = toInts(best.first);
        m_minimums[index] = toInts(best.second);
        return {stored(best.first, best.second), Layout::kTopCode};
    }

    HWY_INLINE void pack(Codes codes, LanePacker& out) const
    {
        out.putHalf(Layout::kUnitsAt, m_scaleUnit);
        out.putHalf(Layout::kUnitsAt + 2, m_minimumUnit);
        for (size_t index = 0; index < kGroups; ++index) {
            out.putCode(Layout::scale(index), m_scales[index]);
            out.putCode(Layout::minimum(index), m_minimums[index]);
            out.putRun(Layout::codes(index), &codes[index * Layout::kGroupWeights], Layout::kGroupWeights);
        }
    }

private:
    static constexpr size_t kGroups = 256 / Layout::kGroupWeights;

    static HWY_NOINLINE AffineFit fit(const Group& group, bool hasImportance)
    {
        AffineSearch search(Group{group.values, group.weights, Layout::kGroupWeights}, Layout::kTopCode, true);
        search.tryEach(
            std::span(Layout::kOverhangs).first(hasImportance ? Layout::kOverhangs.size() : Layout::kPlainOverhangs));
        search.polish();
        if constexpr (Layout::kTopCode >= 15)
            search.tryLattice();
        return search.best();
    }

    static HWY_INLINE Floats nearestMultiple(Floats value, Floats perUnit, float side)
    {
        return clampTo(hn::Round(hn::MulAdd(value, perUnit, floats(side))), 0, Layout::kTopScale);
    }

    HWY_INLINE Affine stored(Floats scale, Floats minimum) const
    {
        return {scale * m_scaleUnit, hn::Neg(minimum * m_minimumUnit)};
    }

    std::array<AffineFit, kGroups> m_fits;
    std::array<Ints, kGroups> m_scales;
    std::array<Ints, kGroups> m_minimums;
    Floats m_scaleUnit;
    Floats m_minimumUnit;
};

template <class Layout>
HWY_INLINE void decodeSuperBlock(const uint8_t* HWY_RESTRICT block, float* HWY_RESTRICT out)
{
    const float scaleUnit = halfAt(block + Layout::kUnitsAt);
    const float minimumUnit = halfAt(block + Layout::kUnitsAt + 2);
    HWY_UNROLL(16)
    for (size_t group = 0; group < 256 / Layout::kGroupWeights; ++group) {
        const float scale = scaleUnit * static_cast<float>(loadCode(block, Layout::scale(group)));
        const float minimum = minimumUnit * static_cast<float>(loadCode(block, Layout::minimum(group)));
        for (size_t step = 0; step < Layout::kGroupWeights; step += kRowLanes)
            storeAffine(loadCodes(block, Layout::codes(group), step), scale, -minimum,
                        out + group * Layout::kGroupWeights + step);
    }
}

void encodeQ5K(const EncodeBatch& batch)
{
    encodeInLanes<AffineSuperBlock<WideLayout<5>>>(batch);
}

void decodeQ5K(const DecodeBatch& batch)
{
    decodeEachBlock<decodeSuperBlock<WideLayout<5>>>(batch);
}

void encodeQ4K(const EncodeBatch& batch)
{
    encodeInLanes<AffineSuperBlock<WideLayout<4>>>(batch);
}

void decodeQ4K(const DecodeBatch& batch)
{
    decodeEachBlock<decodeSuperBlock<WideLayout<4>>>(batch);
}

void encodeQ2K(const EncodeBatch& batch)
{
    encodeInLanes<AffineSuperBlock<TwoBitLayout>>(batch);
}

void decodeQ2K(const DecodeBatch& batch)
{
    decodeEachBlock<decodeSuperBlock<TwoBitLayout>>(batch);
}

} // namespace
} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tierscope {

HWY_EXPORT(encodeQ5K);
HWY_EXPORT(decodeQ5K);
HWY_EXPORT(encodeQ4K);
HWY_EXPORT(decodeQ4K);
HWY_EXPORT(encodeQ2K);
HWY_EXPORT(decodeQ2K);

CodecPtr codecs::q5K()
{
    return makeBlockCodec({{"Q5_K"}, {256, 176}, TIERSCOPE_DISPATCH(encodeQ5K), TIERSCOPE_DISPATCH(decodeQ5K)});
}

CodecPtr codecs::q4K()
{
    return makeBlockCodec({{"Q4_K"}, {256, 144}, TIERSCOPE_DISPATCH(encodeQ4K), TIERSCOPE_DISPATCH(decodeQ4K)});
}

CodecPtr codecs::q2K()
{
    return makeBlockCodec({{"Q2_K"}, {256, 84}, TIERSCOPE_DISPATCH(encodeQ2K), TIERSCOPE_DISPATCH(decodeQ2K)});
}

} // namespace tierscope
#endif
