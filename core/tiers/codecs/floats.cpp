// Plain floats. Narrowing rounds to the nearest value, ties to even, on every CPU. A finite weight beyond the type's
// range becomes the largest finite value, while NaN and infinity stay what they are.
#include "tiers/codecs/codecs.h"

#include "tiers/codecs/block_codec.h"

#include <cfloat>
#include <cmath>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tiers/codecs/floats.cpp"
#include <hwy/foreach_target.h>

#include "tiers/codecs/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {
namespace {

using HalfTag = hn::Rebind<uint16_t, FloatTag>;

HWY_INLINE Mask isFinite(Floats value)
{
    return hn::Abs(value) <= floats(FLT_MAX);
}

HWY_INLINE void narrowToF16(const float* in, uint16_t* out)
{
    const Floats value = hn::LoadU(FloatTag(), in);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    const hn::Rebind<hwy::float16_t, FloatTag> tag;
    const Floats clipped = hn::IfThenElse(isFinite(value), clampTo(value, -kLargestHalf, kLargestHalf), value);
    hn::StoreU(hn::BitCast(HalfTag(), hn::DemoteTo(tag, clipped)), HalfTag(), out);
#else
    const Ints sign = hn::And(hn::ShiftRight<16>(bitsOf(value)), ints(0x8000));
    const Ints nan = hn::Or(hn::And(hn::ShiftRight<13>(bitsOf(value)), ints(0x3FF)), ints(0x7E00));
    const Ints special = hn::Or(sign, select(hn::IsNaN(value), nan, ints(0x7C00)));
    hn::StoreU(hn::DemoteTo(HalfTag(), select(isFinite(value), halfBits(roundToHalf(value)), special)), HalfTag(), out);
#endif
}

HWY_INLINE void widenF16(const uint16_t* in, float* out)
{
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    const hn::Rebind<hwy::float16_t, FloatTag> tag;
    hn::StoreU(hn::PromoteTo(FloatTag(), hn::BitCast(tag, hn::LoadU(HalfTag(), in))), FloatTag(), out);
#else
    const Ints half = hn::PromoteTo(IntTag(), hn::LoadU(HalfTag(), in));
    const Ints size = hn::And(half, ints(0x7FFF));
    const Ints special = hn::IfThenElse(size > ints(0x7C00), ints(0x7FC00000), ints(0x7F800000));
    Ints bits = hn::Or(hn::ShiftLeft<13>(size) + ints(112 << 23), hn::IfThenElseZero(size > ints(0x7BFF), special));
    bits = hn::IfThenElse(size < ints(0x400), bitsOf(toFloats(size) * floats(kSmallestHalf)), bits);
    hn::StoreU(fromBits(hn::Or(bits, hn::ShiftLeft<16>(half - size))), FloatTag(), out);
#endif
}

HWY_INLINE void narrowToBf16(const float* in, uint16_t* out)
{
    const Floats value = hn::LoadU(FloatTag(), in);
    const Ints clipped = bitsOf(hn::IfThenElse(isFinite(value), clampTo(value, -kLargestBf16, kLargestBf16), value));
    const Ints rounded = clipped + ints(0x7FFF) + hn::And(hn::ShiftRight<16>(clipped), ints(1));
    const Ints bits = select(hn::IsNaN(value), hn::Or(clipped, ints(0x400000)), rounded);
    hn::StoreU(hn::DemoteTo(HalfTag(), hn::And(hn::ShiftRight<16>(bits), ints(0xFFFF))), HalfTag(), out);
}

HWY_INLINE void widenBf16(const uint16_t* in, float* out)
{
    hn::StoreU(fromBits(hn::ShiftLeft<16>(hn::PromoteTo(IntTag(), hn::LoadU(HalfTag(), in)))), FloatTag(), out);
}

template <auto Convert, typename From, typename To>
HWY_INLINE void convertAll(const From* in, To* out, size_t count)
{
    size_t at = 0;
    for (; at + kLanes <= count; at += kLanes)
        Convert(in + at, out + at);
    if (at < count) {
        std::array<From, kLanes> from{};
        std::array<To, kLanes> to{};
        // The 16-bit side is bytes, which need not be aligned.
        std::memcpy(from.data(), reinterpret_cast<const char*>(in + at), (count - at) * sizeof(From));
        Convert(from.data(), to.data());
        std::memcpy(reinterpret_cast<char*>(out + at), to.data(), (count - at) * sizeof(To));
    }
}

void encodeF16(const EncodeBatch& batch)
{
    convertAll<narrowToF16>(batch.values, reinterpret_cast<uint16_t*>(batch.out), batch.blocks);
}

void decodeF16(const DecodeBatch& batch)
{
    convertAll<widenF16>(reinterpret_cast<const uint16_t*>(batch.in), batch.out, batch.blocks);
}

void encodeBf16(const EncodeBatch& batch)
{
    convertAll<narrowToBf16>(batch.values, reinterpret_cast<uint16_t*>(batch.out), batch.blocks);
}

void decodeBf16(const DecodeBatch& batch)
{
    convertAll<widenBf16>(reinterpret_cast<const uint16_t*>(batch.in), batch.out, batch.blocks);
}

} // namespace
} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tierscope {

HWY_EXPORT(encodeF16);
HWY_EXPORT(decodeF16);
HWY_EXPORT(encodeBf16);
HWY_EXPORT(decodeBf16);

namespace {

class NarrowedCodec final : public Codec {
public:
    NarrowedCodec(CodecPtr stored, CodecPtr narrow)
        : Codec(traitsOf(*stored, *narrow))
        , m_stored(std::move(stored))
        , m_narrow(std::move(narrow))
    {
    }

    PlaneSizes rowBytes(size_t columns) const override { return m_stored->rowBytes(columns); }
    float tensorScale(const Statistics& statistics) const override { return m_stored->tensorScale(statistics); }

    void encode(const float* values, Extents2D extents, const Guidance& guidance, const Planes& out) const override
    {
        m_stored->encode(values, extents, guidance, out);
    }

    void decode(const Planes& in, Extents2D extents, float tensorScale, float* out) const override
    {
        m_stored->decode(in, extents, tensorScale, out);
        std::array<uint16_t, 2048> halves;
        const Planes plane{reinterpret_cast<uint8_t*>(halves.data())};
        for (size_t at = 0; at < extents.weights(); at += halves.size()) {
            const Extents2D run{1, std::min(halves.size(), extents.weights() - at)};
            m_narrow->encode(out + at, run, {}, plane);
            m_narrow->decode(plane, run, 1, out + at);
        }
    }

private:
    static Traits traitsOf(const Codec& stored, const Codec& narrow)
    {
        Traits traits = stored.traits();
        traits.key += " as " + narrow.traits().key;
        traits.largestValue = narrow.traits().largestValue;
        traits.isLossless = false;
        return traits;
    }

    CodecPtr m_stored;
    CodecPtr m_narrow;
};

CodecPtr copyingCodec(Codec::Traits traits)
{
    return makeBlockCodec(
        {std::move(traits),
         {1, 4},
         [](const EncodeBatch& batch) { std::memcpy(batch.out, batch.values, batch.blocks * sizeof(float)); },
         [](const DecodeBatch& batch) { std::memcpy(batch.out, batch.in, batch.blocks * sizeof(float)); }});
}

void encodeF64(const EncodeBatch& batch)
{
    for (size_t at = 0; at < batch.blocks; ++at) {
        const double value = batch.values[at];
        std::memcpy(batch.out + at * sizeof value, &value, sizeof value);
    }
}

void decodeF64(const DecodeBatch& batch)
{
    for (size_t at = 0; at < batch.blocks; ++at) {
        const auto value = loadValue<double>(batch.in + at * sizeof(double));
        batch.out[at] = static_cast<float>(std::isfinite(value) ? std::clamp<double>(value, -FLT_MAX, FLT_MAX) : value);
    }
}

} // namespace

CodecPtr codecs::f64()
{
    return makeBlockCodec({{.key = "F64", .isFloat = true, .largestValue = 0}, {1, 8}, encodeF64, decodeF64});
}

CodecPtr codecs::f32()
{
    return copyingCodec({.key = "F32", .isFloat = true, .largestValue = 0, .isLossless = true});
}

CodecPtr codecs::decodedF32()
{
    return copyingCodec({.key = "decoded", .largestValue = 0});
}

CodecPtr codecs::f16()
{
    return makeBlockCodec({{.key = "F16", .isFloat = true, .largestValue = kLargestHalf},
                           {1, 2},
                           TIERSCOPE_DISPATCH(encodeF16),
                           TIERSCOPE_DISPATCH(decodeF16)});
}

CodecPtr codecs::bf16()
{
    return makeBlockCodec({{.key = "BF16", .isFloat = true, .largestValue = kLargestBf16},
                           {1, 2},
                           TIERSCOPE_DISPATCH(encodeBf16),
                           TIERSCOPE_DISPATCH(decodeBf16)});
}

CodecPtr codecs::narrowedToF16(CodecPtr codec)
{
    return std::make_shared<NarrowedCodec>(std::move(codec), f16());
}

CodecPtr codecs::narrowedToBf16(CodecPtr codec)
{
    return std::make_shared<NarrowedCodec>(std::move(codec), bf16());
}

} // namespace tierscope
#endif
