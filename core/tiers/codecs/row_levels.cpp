#include "tiers/codecs/row_levels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tiers/codecs/row_levels.cpp"
#include <hwy/foreach_target.h>

#include "tiers/codecs/search-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {
namespace {

/// Weights that are divided by their scale already, to a byte each. The batch's tensor scale is the top level.
struct UnitLevels : OneGroup {
    static HWY_INLINE void prepare(const LaneBlocks& /*blocks*/) { }

    static HWY_INLINE auto chooseScale(const LaneBlocks& blocks, size_t /*group*/)
    {
        return ScaledRounder(IntegerGrid(floats(-blocks.tensorScale), floats(blocks.tensorScale)), floats(1));
    }

    static HWY_INLINE void pack(Codes codes, LanePacker& out) { out.putRun({{0, 0, 8}}, codes.data(), codes.size()); }
};

void encodeUnitLevels(const EncodeBatch& batch)
{
    encodeWithFeedback<UnitLevels>(batch);
}

} // namespace
} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tierscope {

HWY_EXPORT(encodeUnitLevels);

void roundRowsWithFeedback(const float* values, Extents2D extents, std::span<const float> scales, float top,
                           const Feedback& feedback, int8_t* levels)
{
    constexpr size_t run = 32;
    // The rounder holds integers up to 2^22.
    constexpr float farthest = 0x1p20F;
    const size_t padded = roundUp(extents.columns, run);
    std::vector<float> divided(extents.rows * padded);
    for (size_t row = 0; row < extents.rows; ++row) {
        for (size_t column = 0; column < extents.columns; ++column)
            divided[row * padded + column] = std::clamp(*values++ / scales[row], -farthest, farthest);
    }
    std::vector<uint8_t> codes(divided.size());
    HWY_DYNAMIC_DISPATCH(encodeUnitLevels)(
        {{run, run}, divided.size() / run, divided.data(), {}, top, codes.data(), &feedback});
    for (size_t row = 0; row < extents.rows; ++row) {
        for (size_t column = 0; column < extents.columns; ++column)
            *levels++ = static_cast<int8_t>(codes[row * padded + column] - static_cast<int>(top));
    }
}

} // namespace tierscope
#endif
