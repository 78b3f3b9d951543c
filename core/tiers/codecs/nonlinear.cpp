// 4-bit codes into a table of 16 levels that crowd around zero. Groups of 32 are laid out as in Q4_0.
//   IQ4_NL  f16 d; 16 code bytes                                                 d x level
//   IQ4_XS  f16 d; u16 of high scale bits; 4 bytes of low ones; 8 x 16 code bytes  d x (scale - 32) x level
#include "tiers/codecs/codecs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tiers/codecs/nonlinear.cpp"
#include <hwy/foreach_target.h>

#include "tiers/codecs/super_block-inl.h"
#include "tiers/codecs/unpack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {
namespace {

constexpr std::array<int, 16> kLevels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

constexpr ByteTable makeLevelTable()
{
    ByteTable table{};
    for (size_t code = 0; code < 16; ++code)
        table.bytes[code] = static_cast<uint8_t>(kLevels[code] - kLevels[0]);
    return table;
}
constexpr ByteTable kAboveLowest = makeLevelTable();

// The line is cut into 16 cells. From 2 on, cell j holds the midpoint of levels j - 1 and j, and no other. Cell 1 is
// all level 1's, and cell 0 holds the first midpoint. A slot is a cell, or below its midpoint the one before.
constexpr float kFirstCell = -124.4F;
constexpr float kCellWidth = 14.1F;

/// In 256ths of each cell.
constexpr ByteTable kMidpoints = [] {
    ByteTable table{};
    for (size_t code = 0; code < 15; ++code) {
        const float place = (static_cast<float>(kLevels[code] + kLevels[code + 1]) / 2 - kFirstCell) / kCellWidth;
        table.bytes[static_cast<size_t>(place)] = static_cast<uint8_t>(static_cast<int>(place * 256) % 256);
    }
    return table;
}();

constexpr ByteTable bySlot(ByteTable table)
{
    table.bytes[0] = table.bytes[1];
    return table;
}

/// A float from 32768 up has its whole part in byte 1 and its 256ths in byte 0, so one multiplication finds the cell.
class NonlinearGrid {
public:
    static HWY_INLINE Floats level(Floats value, Floats inverse)
    {
        static constexpr ByteTable levels = bySlot(kAboveLowest);
        const Ints found = hn::And(lookUpByteOne(levels, slotOf(value, inverse)), ints(0xFF00));
        return fromBits(hn::Or(found, bitsOf(floats(kBase)))) + floats(kLevels[0] - kBase);
    }

    static HWY_INLINE Ints code(Floats value, Floats inverse)
    {
        static constexpr ByteTable codes = bySlot({{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}});
        return hn::And(hn::ShiftRight<8>(lookUpByteOne(codes, slotOf(value, inverse))), ints(15));
    }

private:
    static constexpr float kBase = 32768;

    /// Slot -1 gives 0. The other bytes of the result mean nothing.
    static HWY_INLINE Ints lookUpByteOne(const ByteTable& table, Ints index)
    {
#if HWY_TARGET == HWY_SCALAR
        const int32_t bits = hn::GetLane(index);
        return ints((bits & 0x8000) != 0 ? 0 : table.bytes[static_cast<size_t>(bits >> 8 & 15)] << 8);
#else
        const hn::Repartition<uint8_t, IntTag> tag;
        return hn::BitCast(IntTag(),
                           hn::TableLookupBytesOr0(hn::LoadDup128(tag, table.bytes.data()), hn::BitCast(tag, index)));
#endif
    }

    static HWY_INLINE Ints slotOf(Floats value, Floats inverse)
    {
        const Floats unclamped =
            hn::MulAdd(value, inverse * floats(1 / kCellWidth), floats(kBase - kFirstCell / kCellWidth));
        const Ints lowest = bitsOf(floats(kBase));
        const Ints place = hn::Min(hn::Max(bitsOf(unclamped), lowest), lowest + ints(0xFFF));
#if HWY_TARGET == HWY_SCALAR
        return place - hn::ShiftRight<8>(lookUpByteOne(kMidpoints, place));
#else
        const hn::Repartition<uint16_t, IntTag> halves;
        return place - hn::BitCast(IntTag(), hn::ShiftRight<8>(hn::BitCast(halves, lookUpByteOne(kMidpoints, place))));
#endif
    }
};

HWY_INLINE void putHalves(LanePacker& out, size_t byte, const Ints* codes)
{
    out.putRun({{byte, 0, 4}}, codes, 16);
    out.putRun({{byte, 4, 4}}, codes + 16, 16);
}

HWY_INLINE void decodeHalves(const uint8_t* bytes, float scale, float* out)
{
    for (size_t at = 0; at < 32; at += kRowLanes) {
        const RowInts codes = loadField(bytes, {at % 16, at < 16 ? 0 : 4, 4});
        storeScaled(lookUp(kAboveLowest, codes) + rowInts(kLevels[0]), scale, out + at);
    }
}

struct ExtraSmallLayout {
    static constexpr size_t kGroupWeights = 32;
    static constexpr int kScaleBits = 6;
    static constexpr int kScaleZero = 32;
    static constexpr size_t kUnitAt = 0;
    static constexpr Emphasis kEmphasis{1.0F, 0.25F};
    static constexpr std::array kPeaks{-127.0F, -121.0F, -133.0F, -115.0F, -140.0F,
                                       -108.0F, 113.0F,  119.0F,  107.0F,  126.0F};
    static constexpr size_t kPlainPeaks = kPeaks.size();
    static constexpr std::array kScaleSteps{-0.5F, 0.5F};

    static HWY_INLINE NonlinearGrid grid() { return {}; }
    static HWY_INLINE void putCodes(LanePacker& out, size_t group, const Ints* codes)
    {
        putHalves(out, 8 + 16 * group, codes);
    }
    static constexpr CodePlace scale(size_t group)
    {
        return {{4 + group / 2, static_cast<int>(group % 2) * 4, 4},
                {2 + group / 4, static_cast<int>(group % 4) * 2, 2}};
    }
};

class SingleGroup : public OneGroup {
public:
    static HWY_INLINE void prepare(const LaneBlocks& blocks) { weighErrors(blocks, ExtraSmallLayout::kEmphasis); }

    HWY_INLINE auto chooseScale(const LaneBlocks& blocks, size_t /*group*/)
    {
        const Floats fitted = searchScale(groupOf(blocks, 0, 32), NonlinearGrid(), ExtraSmallLayout::kPeaks);
        // No level is zero, so the smallest scale would overshoot a block of weights that are smaller still.
        m_scale = roundScaleToHalf(hn::IfThenElseZero(hn::Abs(fitted) > floats(kSmallestHalf / 4), fitted));
        return ScaledRounder(NonlinearGrid(), m_scale);
    }

    HWY_INLINE void pack(Codes codes, LanePacker& out) const
    {
        out.putHalf(0, m_scale);
        putHalves(out, 2, codes.data());
    }

private:
    Floats m_scale;
};

HWY_INLINE void decodeSingle(const uint8_t* HWY_RESTRICT block, float* HWY_RESTRICT out)
{
    decodeHalves(block + 2, halfAt(block), out);
}

HWY_INLINE void decodeSuperBlock(const uint8_t* HWY_RESTRICT block, float* HWY_RESTRICT out)
{
    const float unit = halfAt(block);
    HWY_UNROLL(8)
    for (size_t group = 0; group < 8; ++group) {
        const int scale = loadCode(block, ExtraSmallLayout::scale(group)) - ExtraSmallLayout::kScaleZero;
        decodeHalves(block + 8 + 16 * group, unit * static_cast<float>(scale), out + 32 * group);
    }
}

void encodeIq4Nl(const EncodeBatch& batch)
{
    encodeInLanes<SingleGroup>(batch);
}

void decodeIq4Nl(const DecodeBatch& batch)
{
    decodeEachBlock<decodeSingle>(batch);
}

void encodeIq4Xs(const EncodeBatch& batch)
{
    encodeInLanes<SignedSuperBlock<ExtraSmallLayout>>(batch);
}

void decodeIq4Xs(const DecodeBatch& batch)
{
    decodeEachBlock<decodeSuperBlock>(batch);
}

} // namespace
} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tierscope {

HWY_EXPORT(encodeIq4Nl);
HWY_EXPORT(decodeIq4Nl);
HWY_EXPORT(encodeIq4Xs);
HWY_EXPORT(decodeIq4Xs);

CodecPtr codecs::iq4Nl()
{
    return makeBlockCodec({{"IQ4_NL"}, {32, 18}, TIERSCOPE_DISPATCH(encodeIq4Nl), TIERSCOPE_DISPATCH(decodeIq4Nl)});
}

CodecPtr codecs::iq4Xs()
{
    return makeBlockCodec({{"IQ4_XS"}, {256, 136}, TIERSCOPE_DISPATCH(encodeIq4Xs), TIERSCOPE_DISPATCH(decodeIq4Xs)});
}

} // namespace tierscope
#endif
