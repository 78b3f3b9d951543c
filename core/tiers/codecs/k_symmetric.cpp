// K-quants without a minimum: 256 weights in 16 groups of 16.
//   Q6_K  128 bytes of low 4 bits; 64 of high 2 bits; 16 x i8 scale; f16 d       d x scale x (code - 32)
//   Q3_K  32 bytes of third bits; 64 of low 2 bits; 12 of 6-bit scales; f16 d    d x (scale - 32) x (code - 4)
#include "tiers/codecs/codecs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tiers/codecs/k_symmetric.cpp"
#include <hwy/foreach_target.h>

#include "tiers/codecs/super_block-inl.h"
#include "tiers/codecs/unpack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {
namespace {

template <int Bits>
struct Groups16 {
    static constexpr size_t kGroupWeights = 16;
    static constexpr int kCodeZero = 1 << (Bits - 1);

    static HWY_INLINE IntegerGrid grid() { return IntegerGrid(Bits); }

    /// Each half of the block interleaves four runs of 32 weights in the same bytes.
    static constexpr int quarter(size_t group) { return static_cast<int>(group % 8 / 2); }
    static constexpr BitField twoBits(size_t start, size_t group)
    {
        return {start + group / 8 * 32 + group % 2 * 16, 2 * quarter(group), 2};
    }
};

struct SixBitLayout : Groups16<6> {
    static constexpr int kScaleBits = 8;
    static constexpr int kScaleZero = 0;
    static constexpr size_t kUnitAt = 208;
    // Presets give this type to the output matrix, where a few columns of large weights carry most of the signal.
    static constexpr Emphasis kEmphasis{16.0F, 0, true};
    static constexpr std::array kPeaks{-32.0F, -31.6F, -31.2F, -30.8F, -30.4F, -30.0F, -32.4F, -29.5F};
    static constexpr size_t kPlainPeaks = kPeaks.size();
    static constexpr std::array kScaleSteps{-0.5F, 0.5F, -1.5F, 1.5F};

    static constexpr CodePlace codes(size_t group)
    {
        return {{group / 8 * 64 + group % 4 * 16, quarter(group) / 2 * 4, 4}, twoBits(128, group)};
    }
    static HWY_INLINE void putCodes(LanePacker& out, size_t group, const Ints* run)
    {
        out.putRun(codes(group), run, 16);
    }
    static constexpr CodePlace scale(size_t group) { return {{192 + group, 0, 8}}; }
};

struct ThreeBitLayout : Groups16<3> {
    static constexpr int kScaleBits = 6;
    static constexpr int kScaleZero = 32;
    static constexpr size_t kUnitAt = 108;
    static constexpr Emphasis kEmphasis{1.0F, 0.25F};
    static constexpr std::array kPeaks{-4.0F, -3.6F, -4.45F, 3.3F, -3.2F, -5.0F};
    static constexpr size_t kPlainPeaks = 4;
    static constexpr std::array kScaleSteps{-0.5F, 0.5F};

    static constexpr CodePlace codes(size_t group)
    {
        return {twoBits(32, group), {group % 2 * 16, static_cast<int>(group / 2), 1}};
    }
    static HWY_INLINE void putCodes(LanePacker& out, size_t group, const Ints* run)
    {
        out.putRun(codes(group), run, 16);
    }
    static constexpr CodePlace scale(size_t group)
    {
        return {{96 + group % 8, static_cast<int>(group / 8) * 4, 4},
                {104 + group % 4, static_cast<int>(group / 4) * 2, 2}};
    }
};

template <class Layout>
HWY_INLINE void decodeSuperBlock(const uint8_t* HWY_RESTRICT block, float* HWY_RESTRICT out)
{
    const float unit = halfAt(block + Layout::kUnitAt);
    HWY_UNROLL(16)
    for (size_t group = 0; group < 16; ++group) {
        const auto scale = static_cast<int8_t>(loadCode(block, Layout::scale(group)) - Layout::kScaleZero);
        decodeRun(block, Layout::codes(group), 16, Layout::kCodeZero, unit * static_cast<float>(scale),
                  out + group * 16);
    }
}

void encodeQ6K(const EncodeBatch& batch)
{
    encodeInLanes<SignedSuperBlock<SixBitLayout>>(batch);
}

void decodeQ6K(const DecodeBatch& batch)
{
    decodeEachBlock<decodeSuperBlock<SixBitLayout>>(batch);
}

void encodeQ3K(const EncodeBatch& batch)
{
    encodeInLanes<SignedSuperBlock<ThreeBitLayout>>(batch);
}

void decodeQ3K(const DecodeBatch& batch)
{
    decodeEachBlock<decodeSuperBlock<ThreeBitLayout>>(batch);
}

} // namespace
} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tierscope {

HWY_EXPORT(encodeQ6K);
HWY_EXPORT(decodeQ6K);
HWY_EXPORT(encodeQ3K);
HWY_EXPORT(decodeQ3K);

CodecPtr codecs::q6K()
{
    return makeBlockCodec({{"Q6_K"}, {256, 210}, TIERSCOPE_DISPATCH(encodeQ6K), TIERSCOPE_DISPATCH(decodeQ6K)});
}

CodecPtr codecs::q3K()
{
    return makeBlockCodec({{"Q3_K"}, {256, 110}, TIERSCOPE_DISPATCH(encodeQ3K), TIERSCOPE_DISPATCH(decodeQ3K)});
}

} // namespace tierscope
#endif
