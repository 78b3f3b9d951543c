// Vector types and conversions. Highway includes this file once per target, hence the toggled guard.
#if defined(TIERSCOPE_SIMD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TIERSCOPE_SIMD_INL
#undef TIERSCOPE_SIMD_INL
#else
#define TIERSCOPE_SIMD_INL
#endif

#include "tiers/minifloat.h"

#include <hwy/highway.h>

/// A plain function pointer that runs `kernel` as compiled for the best target of this CPU.
#define TIERSCOPE_DISPATCH(kernel) [](const auto& batch) { HWY_DYNAMIC_DISPATCH(kernel)(batch); }

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using IntTag = hn::RebindToSigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;
using Mask = hn::Mask<FloatTag>;
inline constexpr size_t kLanes = hn::MaxLanes(FloatTag());

/// At most eight lanes, for work along a row: results are then the same with AVX2 and AVX-512.
using RowTag = hn::CappedTag<float, 8>;
using RowIntTag = hn::RebindToSigned<RowTag>;
using RowFloats = hn::Vec<RowTag>;
using RowInts = hn::Vec<RowIntTag>;
inline constexpr size_t kRowLanes = hn::MaxLanes(RowTag());

HWY_INLINE Floats floats(float value)
{
    return hn::Set(FloatTag(), value);
}

HWY_INLINE Ints ints(int32_t value)
{
    return hn::Set(IntTag(), value);
}

HWY_INLINE Ints bitsOf(Floats value)
{
    return hn::BitCast(IntTag(), value);
}

HWY_INLINE Floats fromBits(Ints bits)
{
    return hn::BitCast(FloatTag(), bits);
}

HWY_INLINE Floats toFloats(Ints value)
{
    return hn::ConvertTo(FloatTag(), value);
}

/// Adding this to a float below 2^22 rounds it to the nearest integer, which is left in the low bits.
inline constexpr float kRounder = 0x1.8p23F;

HWY_INLINE Ints toInts(Floats value)
{
    return bitsOf(value + floats(kRounder)) - bitsOf(floats(kRounder));
}

/// For values that may be -0. Of two zeros, x86's Min and Max give the second, where NEON's go by the signs.
HWY_INLINE Floats lesser(Floats first, Floats second)
{
    return HWY_ARCH_X86 ? hn::Min(first, second) : hn::IfThenElse(first < second, first, second);
}

HWY_INLINE Floats greater(Floats first, Floats second)
{
    return HWY_ARCH_X86 ? hn::Max(first, second) : hn::IfThenElse(first > second, first, second);
}

HWY_INLINE Floats clampTo(Floats value, float lowest, float highest)
{
    return lesser(greater(value, floats(lowest)), floats(highest));
}

HWY_INLINE Ints select(Mask mask, Ints yes, Ints no)
{
    return hn::IfThenElse(hn::RebindMask(IntTag(), mask), yes, no);
}

/// The quotient, or zero where the divisor is too small to divide by.
HWY_INLINE Floats divideOrZero(Floats dividend, Floats divisor)
{
    return hn::IfThenElseZero(hn::Abs(divisor) > floats(1e-25F), dividend / divisor);
}

HWY_INLINE Floats inverseOf(Floats value)
{
    return divideOrZero(floats(1), value);
}

/// The nearest finite fp16 value, ties to even. Highway's own conversion truncates on some targets.
HWY_INLINE Floats roundToHalf(Floats value)
{
    const Floats magnitude = hn::Min(hn::Abs(value), floats(kLargestHalf));
    const Floats power = hn::Max(hn::And(magnitude, fromBits(ints(0x7F800000))), floats(0x1p-14F));
    const Floats rounder = power * floats(0x1p13F);
    return hn::CopySignToAbs((magnitude + rounder) - rounder, value);
}

/// As roundToHalf(), but a tiny scale is lifted, where rounding down would clip its block or erase it.
HWY_INLINE Floats roundScaleToHalf(Floats scale)
{
    const Floats magnitude = hn::Abs(scale);
    const Mask tiny = hn::And(magnitude > floats(0), magnitude < floats(16 * kSmallestHalf));
    return roundToHalf(hn::CopySignToAbs(magnitude + hn::IfThenElseZero(tiny, floats(0.51F * kSmallestHalf)), scale));
}

/// The fp16 bit pattern of a value that fp16 holds exactly.
HWY_INLINE Ints halfBits(Floats value)
{
    const Floats magnitude = hn::Abs(value);
    const Ints normal = hn::ShiftRight<13>(bitsOf(magnitude)) - ints(112 << 10);
    const Ints subnormal = toInts(magnitude * floats(1 / kSmallestHalf));
    const Ints sign = hn::And(hn::ShiftRight<16>(bitsOf(value)), ints(0x8000));
    return hn::Or(select(magnitude < floats(0x1p-14F), subnormal, normal), sign);
}

/// Sixteen bytes to look up by lane. The first must be zero, since each lane's three upper bytes select it.
struct alignas(16) ByteTable {
    std::array<uint8_t, 16> bytes;
};

template <class Vector>
HWY_INLINE Vector lookUp(const ByteTable& table, Vector index)
{
    const hn::DFromV<Vector> tag;
#if HWY_TARGET == HWY_SCALAR
    return hn::Set(tag, table.bytes[static_cast<size_t>(hn::GetLane(index))]);
#else
    const hn::Repartition<uint8_t, decltype(tag)> byteTag;
    return hn::TableLookupBytes(hn::BitCast(tag, hn::LoadDup128(byteTag, table.bytes.data())), index);
#endif
}

/// Four floats from rows[0], then from rows[4], and so on until the vector is full.
template <class Tag>
HWY_INLINE hn::Vec<Tag> loadQuads(Tag tag, const float* const* rows, size_t column)
{
    if constexpr (hn::MaxLanes(Tag()) <= 4) {
        return hn::LoadU(tag, rows[0] + column);
    } else {
        constexpr hn::Half<Tag> half;
        // Unqualified, since the scalar target has none.
        return Combine(tag, loadQuads(half, rows + hn::MaxLanes(half), column), loadQuads(half, rows, column));
    }
}

/// Lane i of out[j] becomes rows[i][column + j], for j below 4.
HWY_INLINE void loadFourColumns(const float* const* rows, size_t column, Floats* out)
{
    const FloatTag tag;
#if HWY_TARGET == HWY_SCALAR
    for (size_t step = 0; step < 4; ++step)
        out[step] = hn::Set(tag, rows[0][column + step]);
#else
    const hn::Repartition<double, FloatTag> pairs;
    const Floats a = loadQuads(tag, rows, column);
    const Floats b = loadQuads(tag, rows + 1, column);
    const Floats c = loadQuads(tag, rows + 2, column);
    const Floats d = loadQuads(tag, rows + 3, column);
    const auto abLow = hn::BitCast(pairs, hn::InterleaveLower(tag, a, b));
    const auto cdLow = hn::BitCast(pairs, hn::InterleaveLower(tag, c, d));
    const auto abHigh = hn::BitCast(pairs, hn::InterleaveUpper(tag, a, b));
    const auto cdHigh = hn::BitCast(pairs, hn::InterleaveUpper(tag, c, d));
    out[0] = hn::BitCast(tag, hn::InterleaveLower(pairs, abLow, cdLow));
    out[1] = hn::BitCast(tag, hn::InterleaveUpper(pairs, abLow, cdLow));
    out[2] = hn::BitCast(tag, hn::InterleaveLower(pairs, abHigh, cdHigh));
    out[3] = hn::BitCast(tag, hn::InterleaveUpper(pairs, abHigh, cdHigh));
#endif
}

} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
