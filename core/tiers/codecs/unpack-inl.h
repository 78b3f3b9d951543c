// What block decoders are made of. They keep ggml's order of operations, so that they agree with it bit for bit.
#if defined(TIERSCOPE_UNPACK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TIERSCOPE_UNPACK_INL
#undef TIERSCOPE_UNPACK_INL
#else
#define TIERSCOPE_UNPACK_INL
#endif

#include "tiers/codecs/bit_field.h"
#include "tiers/codecs/block_codec.h"
#include "tiers/codecs/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {

HWY_INLINE RowInts rowInts(int32_t value)
{
    return hn::Set(RowIntTag(), value);
}

HWY_INLINE RowInts loadBytes(const uint8_t* bytes)
{
    return hn::PromoteTo(RowIntTag(), hn::LoadU(hn::Rebind<uint8_t, RowTag>(), bytes));
}

HWY_INLINE RowInts loadSignedBytes(const uint8_t* bytes)
{
    return hn::PromoteTo(RowIntTag(), hn::LoadU(hn::Rebind<int8_t, RowTag>(), reinterpret_cast<const int8_t*>(bytes)));
}

HWY_INLINE RowInts loadField(const uint8_t* block, const BitField& field)
{
    return hn::And(hn::ShiftRightSame(loadBytes(block + field.byte), field.shift), rowInts((1 << field.bits) - 1));
}

/// The codes of a run, from the one at `step` on.
HWY_INLINE RowInts loadCodes(const uint8_t* block, const CodePlace& place, size_t step)
{
    const RowInts low = loadField(block + step, place.low);
    if (place.high.bits == 0)
        return low;
    return hn::Or(low, hn::ShiftLeftSame(loadField(block + step, place.high), place.low.bits));
}

HWY_INLINE int loadCode(const uint8_t* block, const CodePlace& place)
{
    const int low = (block[place.low.byte] >> place.low.shift) & ((1 << place.low.bits) - 1);
    const int high = (block[place.high.byte] >> place.high.shift) & ((1 << place.high.bits) - 1);
    return low | high << place.low.bits;
}

/// `value` in each lane whose bit is set, counting from the lowest bit.
HWY_INLINE RowInts whereBitSet(uint32_t bits, int32_t value)
{
    static constexpr std::array<int32_t, 8> laneBits{1, 2, 4, 8, 16, 32, 64, 128};
    const auto set = hn::TestBit(rowInts(static_cast<int32_t>(bits)), hn::LoadU(RowIntTag(), laneBits.data()));
    return hn::IfThenElseZero(set, rowInts(value));
}

/// Codes from 4-bit pairs, the first in the low bits, from the one at `step` on.
HWY_INLINE RowInts loadNibblePairs(const uint8_t* bytes, size_t step)
{
    static constexpr std::array<uint32_t, 8> shifts{0, 4, 8, 12, 16, 20, 24, 28};
    const hn::RebindToUnsigned<RowTag> tag;
    const auto spread = hn::Set(tag, loadValue<uint32_t>(bytes + step / 8 * 4)) >> hn::LoadU(tag, &shifts[step % 8]);
    return hn::And(hn::BitCast(RowIntTag(), spread), rowInts(15));
}

HWY_INLINE void storeScaled(RowInts levels, float scale, float* out)
{
    hn::StoreU(hn::ConvertTo(RowTag(), levels) * hn::Set(RowTag(), scale), RowTag(), out);
}

HWY_INLINE void storeAffine(RowInts levels, float scale, float offset, float* out)
{
    hn::StoreU(hn::ConvertTo(RowTag(), levels) * hn::Set(RowTag(), scale) + hn::Set(RowTag(), offset), RowTag(), out);
}

/// out[i] = (code i of the run - zero) x scale
HWY_INLINE void decodeRun(const uint8_t* block, const CodePlace& place, size_t count, int zero, float scale, float* out)
{
    for (size_t step = 0; step < count; step += kRowLanes)
        storeScaled(loadCodes(block, place, step) - rowInts(zero), scale, out + step);
}

template <void (*DecodeBlock)(const uint8_t* HWY_RESTRICT, float* HWY_RESTRICT)>
HWY_INLINE void decodeEachBlock(const DecodeBatch& batch)
{
    const DecodeBatch local = batch;
    for (size_t block = 0; block < local.blocks; ++block)
        DecodeBlock(local.in + block * local.block.bytes, local.out + block * local.block.weights);
}

} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
