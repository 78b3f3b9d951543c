// The grid tiers: 256 weights in runs of 8, each of one or two points of a grid. A weight is
//   d x step x (2 x scale + 1) x its level, with a sign, or in IQ1 shifted by ±1/8.
// Seven bits of signs imply the eighth, which makes the number of negative weights even.
//   IQ3_S    f16 d; 64 bytes of low 8 bits; 8 of ninth bits; 32 of signs; 4 of 4-bit scales
//   IQ3_XXS  f16 d; 64 points; for each 32 weights a u32 of 4 x 7 signs and a 4-bit scale
//   IQ2_S    f16 d; 32 bytes of low 8 bits; 32 of signs; 8 of high 2 bits; 8 of 4-bit scales
//   IQ2_XS   f16 d; 32 x u16 of a 9-bit point and 7 signs; 8 bytes of 4-bit scales
//   IQ2_XXS  f16 d; for each 32 weights 4 points and a u32 of 4 x 7 signs and a 4-bit scale
//   IQ1_M    32 bytes of low 8 bits; 32 x (3 high bits, the shift); 4 x u16 of four 3-bit scales and 4 bits of d
//   IQ1_S    f16 d; 32 bytes of low 8 bits; for each 32 weights a u16 of 4 x 3 high bits, a 3-bit scale and the shift
#include "tiers/codecs/codecs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tiers/codecs/grid_blocks.cpp"
#include <hwy/foreach_target.h>

#include "tiers/codecs/grid_block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {
namespace {

struct UnitFirst {
    static constexpr size_t unitNibble(size_t nibble) { return 4 * nibble; }
};

struct Iq3SLayout : UnitFirst {
    static constexpr GridFormat kFormat{grids::iq3S, 4, 32, Signs::Free, 1, 4, 1};
    static constexpr GridTuning kTuning{6.44F, 28, 3};

    static constexpr size_t point(size_t point) { return 8 * (2 + point); }
    static constexpr size_t highBits(size_t point) { return 8 * size_t{66} + point; }
    static constexpr size_t signs(size_t run) { return 8 * (74 + run); }
    static constexpr size_t scale(size_t group) { return 8 * size_t{106} + 4 * group; }
};

struct Iq3XxsLayout : UnitFirst {
    static constexpr GridFormat kFormat{grids::iq3Xxs, 4, 32, Signs::Even, 0, 4, 0.25F};
    static constexpr GridTuning kTuning{25.6F, 28, 3};

    static constexpr size_t point(size_t point) { return 8 * (2 + point); }
    static constexpr size_t highBits(size_t /*point*/) { return 0; }
    static constexpr size_t signs(size_t run) { return 8 * size_t{66} + run / 4 * 32 + run % 4 * 7; }
    static constexpr size_t scale(size_t group) { return signs(4 * group) + 28; }
};

struct Iq2SLayout : UnitFirst {
    static constexpr GridFormat kFormat{grids::iq2S, 8, 16, Signs::Free, 2, 4, 0.125F};
    static constexpr GridTuning kTuning{24, 27.5F, 3};

    static constexpr size_t point(size_t point) { return 8 * (2 + point); }
    static constexpr size_t highBits(size_t point) { return 8 * size_t{66} + 2 * point; }
    static constexpr size_t signs(size_t run) { return 8 * (34 + run); }
    static constexpr size_t scale(size_t group) { return 8 * size_t{74} + 4 * group; }
};

struct Iq2XsLayout : UnitFirst {
    static constexpr GridFormat kFormat{grids::iq2Xs, 8, 16, Signs::Even, 1, 4, 0.125F};
    static constexpr GridTuning kTuning{24, 27.5F, 3};

    static constexpr size_t point(size_t point) { return 16 * (1 + point); }
    static constexpr size_t highBits(size_t index) { return point(index) + 8; }
    static constexpr size_t signs(size_t run) { return point(run) + 9; }
    static constexpr size_t scale(size_t group) { return 8 * size_t{66} + 4 * group; }
};

struct Iq2XxsLayout : UnitFirst {
    static constexpr GridFormat kFormat{grids::iq2Xxs, 8, 32, Signs::Even, 0, 4, 0.125F};
    static constexpr GridTuning kTuning{23.5F, 27.5F, 3};

    static constexpr size_t point(size_t point) { return 8 * (2 + point / 4 * 8 + point % 4); }
    static constexpr size_t highBits(size_t /*point*/) { return 0; }
    static constexpr size_t signs(size_t run) { return 48 + run / 4 * 64 + run % 4 * 7; }
    static constexpr size_t scale(size_t group) { return signs(4 * group) + 28; }
};

struct Iq1MLayout {
    static constexpr GridFormat kFormat{grids::iq1, 8, 16, Signs::ShiftPerRun, 3, 3, 1};
    static constexpr GridTuning kTuning{0.84F, 13.3F, 2};

    static constexpr size_t point(size_t point) { return 8 * point; }
    static constexpr size_t highBits(size_t point) { return 8 * size_t{32} + 4 * point; }
    static constexpr size_t signs(size_t run) { return highBits(run) + 3; }
    static constexpr size_t scale(size_t group) { return 8 * size_t{48} + group / 4 * 16 + group % 4 * 3; }
    static constexpr size_t unitNibble(size_t nibble) { return scale(4 * nibble) + 12; }
};

struct Iq1SLayout : UnitFirst {
    static constexpr GridFormat kFormat{grids::iq1, 8, 32, Signs::ShiftPerGroup, 3, 3, 1};
    static constexpr GridTuning kTuning{0.84F, 13.3F, 2};

    static constexpr size_t point(size_t point) { return 8 * (2 + point); }
    static constexpr size_t highBits(size_t point) { return 8 * size_t{34} + point / 4 * 16 + point % 4 * 3; }
    static constexpr size_t signs(size_t run) { return scale(run / 4) + 3; }
    static constexpr size_t scale(size_t group) { return highBits(4 * group) + 12; }
};

void encodeIq3S(const EncodeBatch& batch)
{
    encodeInLanes<GridBlock<Iq3SLayout>>(batch);
}

void decodeIq3S(const DecodeBatch& batch)
{
    decodeGridBlocks<Iq3SLayout>(batch);
}

void encodeIq3Xxs(const EncodeBatch& batch)
{
    encodeInLanes<GridBlock<Iq3XxsLayout>>(batch);
}

void decodeIq3Xxs(const DecodeBatch& batch)
{
    decodeGridBlocks<Iq3XxsLayout>(batch);
}

void encodeIq2S(const EncodeBatch& batch)
{
    encodeInLanes<GridBlock<Iq2SLayout>>(batch);
}

void decodeIq2S(const DecodeBatch& batch)
{
    decodeGridBlocks<Iq2SLayout>(batch);
}

void encodeIq2Xs(const EncodeBatch& batch)
{
    encodeInLanes<GridBlock<Iq2XsLayout>>(batch);
}

void decodeIq2Xs(const DecodeBatch& batch)
{
    decodeGridBlocks<Iq2XsLayout>(batch);
}

void encodeIq2Xxs(const EncodeBatch& batch)
{
    encodeInLanes<GridBlock<Iq2XxsLayout>>(batch);
}

void decodeIq2Xxs(const DecodeBatch& batch)
{
    decodeGridBlocks<Iq2XxsLayout>(batch);
}

void encodeIq1M(const EncodeBatch& batch)
{
    encodeInLanes<GridBlock<Iq1MLayout>>(batch);
}

void decodeIq1M(const DecodeBatch& batch)
{
    decodeGridBlocks<Iq1MLayout>(batch);
}

void encodeIq1S(const EncodeBatch& batch)
{
    encodeInLanes<GridBlock<Iq1SLayout>>(batch);
}

void decodeIq1S(const DecodeBatch& batch)
{
    decodeGridBlocks<Iq1SLayout>(batch);
}

} // namespace
} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tierscope {

HWY_EXPORT(encodeIq3S);
HWY_EXPORT(decodeIq3S);
HWY_EXPORT(encodeIq3Xxs);
HWY_EXPORT(decodeIq3Xxs);
HWY_EXPORT(encodeIq2S);
HWY_EXPORT(decodeIq2S);
HWY_EXPORT(encodeIq2Xs);
HWY_EXPORT(decodeIq2Xs);
HWY_EXPORT(encodeIq2Xxs);
HWY_EXPORT(decodeIq2Xxs);
HWY_EXPORT(encodeIq1M);
HWY_EXPORT(decodeIq1M);
HWY_EXPORT(encodeIq1S);
HWY_EXPORT(decodeIq1S);

CodecPtr codecs::iq3S()
{
    return makeBlockCodec(
        {{.key = "IQ3_S", .isGrid = true}, {256, 110}, TIERSCOPE_DISPATCH(encodeIq3S), TIERSCOPE_DISPATCH(decodeIq3S)});
}

CodecPtr codecs::iq3Xxs()
{
    return makeBlockCodec({{.key = "IQ3_XXS", .isGrid = true},
                           {256, 98},
                           TIERSCOPE_DISPATCH(encodeIq3Xxs),
                           TIERSCOPE_DISPATCH(decodeIq3Xxs)});
}

CodecPtr codecs::iq2S()
{
    return makeBlockCodec(
        {{.key = "IQ2_S", .isGrid = true}, {256, 82}, TIERSCOPE_DISPATCH(encodeIq2S), TIERSCOPE_DISPATCH(decodeIq2S)});
}

CodecPtr codecs::iq2Xs()
{
    return makeBlockCodec({{.key = "IQ2_XS", .isGrid = true},
                           {256, 74},
                           TIERSCOPE_DISPATCH(encodeIq2Xs),
                           TIERSCOPE_DISPATCH(decodeIq2Xs)});
}

CodecPtr codecs::iq2Xxs()
{
    return makeBlockCodec({{.key = "IQ2_XXS", .isGrid = true},
                           {256, 66},
                           TIERSCOPE_DISPATCH(encodeIq2Xxs),
                           TIERSCOPE_DISPATCH(decodeIq2Xxs)});
}

CodecPtr codecs::iq1M()
{
    return makeBlockCodec(
        {{.key = "IQ1_M", .isGrid = true}, {256, 56}, TIERSCOPE_DISPATCH(encodeIq1M), TIERSCOPE_DISPATCH(decodeIq1M)});
}

CodecPtr codecs::iq1S()
{
    return makeBlockCodec(
        {{.key = "IQ1_S", .isGrid = true}, {256, 50}, TIERSCOPE_DISPATCH(encodeIq1S), TIERSCOPE_DISPATCH(decodeIq1S)});
}

} // namespace tierscope
#endif
