// Encodes 256 weights as an f16 unit x a signed integer scale per group x a level of some grid.
#if defined(TIERSCOPE_SUPER_BLOCK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TIERSCOPE_SUPER_BLOCK_INL
#undef TIERSCOPE_SUPER_BLOCK_INL
#else
#define TIERSCOPE_SUPER_BLOCK_INL
#endif

#include "tiers/codecs/search-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {

/// Fits each group's scale freely, takes the unit from the largest, then tries the integers around each fitted scale:
/// rounding a scale moves the levels, so the nearest integer is often not the best.
template <class Layout>
void encodeSignedSuperBlock(LaneBlocks& blocks, LanePacker& out)
{
    constexpr size_t groups = 256 / Layout::kGroupWeights;
    constexpr float reach = 1 << (Layout::kScaleBits - 1);
    const auto grid = Layout::grid();
    weighErrors(blocks, Layout::kEmphasis);
    std::array<Floats, groups> fitted;
    for (size_t index = 0; index < groups; ++index)
        fitted[index] = searchScale(groupOf(blocks, index, Layout::kGroupWeights), grid, Layout::kPeaks);
    const Floats unit = roundScaleToHalf(rangeOf(fitted.data(), groups).peak() * floats(-1 / reach));
    out.putHalf(Layout::kUnitAt, unit);

    const Floats perUnit = inverseOf(unit);
    for (size_t index = 0; index < groups; ++index) {
        const Group group = groupOf(blocks, index, Layout::kGroupWeights);
        Best best(floats(0), floats(0));
        for (const float step : Layout::kScaleSteps) {
            const Floats scale =
                clampTo(hn::Round(hn::MulAdd(fitted[index], perUnit, floats(step))), -reach, reach - 1);
            best.offer(errorAt(group, grid, scale * unit), scale, scale);
        }
        std::array<Ints, Layout::kGroupWeights> codes;
        roundToGrid(group, grid, best.first * unit, codes.data());
        out.putCode(Layout::scale(index), toInts(best.first) + ints(Layout::kScaleZero));
        Layout::putCodes(out, index, codes.data());
    }
}

} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
