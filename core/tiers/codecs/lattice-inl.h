// Weights that were trained for a block format, or decoded from one, are one step times small integers. A search that
// puts the largest of them at the end of the range misses that step, so it is looked for directly.
#if defined(TIERSCOPE_LATTICE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TIERSCOPE_LATTICE_INL
#undef TIERSCOPE_LATTICE_INL
#else
#define TIERSCOPE_LATTICE_INL
#endif

#include "tiers/codecs/simd-inl.h"

#include <span>

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {

/// The least distance from the anchor to a value that is more than `near` from it. NaN where none is.
HWY_INLINE Floats leastGap(std::span<const Floats> values, Floats anchor, Floats near)
{
    // Without the sign bit, the patterns of those that are near wrap round to the top, and the others keep their order.
    const Ints magnitudeBits = ints(INT32_MAX);
    const Ints start = bitsOf(near) + ints(1);
    Ints least = magnitudeBits - start;
    for (const Floats value : values)
        least = hn::Min(least, hn::And(bitsOf(value - anchor) - start, magnitudeBits));
    return fromBits(least + start);
}

/// Where the values lie a whole number of steps from the anchor, and `extent` is at most `reach` steps, the inverse of
/// the longest such step. Elsewhere zero, which for ordinary weights is known after one pass.
HWY_INLINE Floats latticeInverse(std::span<const Floats> values, Floats anchor, Floats extent, float reach)
{
    constexpr int mostStepsInGap = 8;
    // Of a step at full reach. It allows for the rounding of a source that is stored in 16 bits, and for feedback.
    constexpr float slack = 0.12F;
    const Floats gapsInExtent = extent / leastGap(values, anchor, hn::Abs(extent) * floats(slack / reach));
    Floats found = floats(0);
    for (int stepsInGap = 1; stepsInGap <= mostStepsInGap; ++stepsInGap) {
        const Floats steps = hn::Round(gapsInExtent * floats(static_cast<float>(stepsInGap)));
        Mask fits = hn::And(steps <= floats(reach), found == floats(0));
        if (hn::AllFalse(FloatTag(), fits))
            break;
        const Floats inverse = divideOrZero(steps, extent);
        const Floats tolerance = steps * floats(slack / reach);
        fits = hn::And(fits, inverse > floats(1 / kLargestHalf));
        for (size_t at = 0; at < values.size() && !hn::AllFalse(FloatTag(), fits); at += 4) {
            for (const Floats value : values.subspan(at, 4)) {
                const Floats position = (value - anchor) * inverse;
                fits = hn::And(fits, hn::Abs(position - hn::Round(position)) <= tolerance);
            }
        }
        found = hn::IfThenElse(fits, inverse, found);
    }
    return found;
}

HWY_INLINE bool isAnyFound(Floats inverse)
{
    return !hn::AllTrue(FloatTag(), inverse == floats(0));
}

} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
