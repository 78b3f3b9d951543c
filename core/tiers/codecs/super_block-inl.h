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
class SignedSuperBlock {
public:
    static constexpr size_t groupWeights(size_t /*blockWeights*/) { return Layout::kGroupWeights; }

    HWY_INLINE void prepare(const LaneBlocks& blocks)
    {
        weighErrors(blocks, Layout::kEmphasis);
        for (size_t index = 0; index < kGroups; ++index)
            m_scales[index] = fit(groupOf(blocks, index, Layout::kGroupWeights), blocks.hasImportance);
        m_unit = roundScaleToHalf(rangeOf(m_scales.data(), kGroups).peak() * floats(-1 / kReach));
        m_perUnit = inverseOf(m_unit);
    }

    HWY_INLINE auto chooseScale(const LaneBlocks& blocks, size_t index)
    {
        const Group group = groupOf(blocks, index, Layout::kGroupWeights);
        const Floats fitted = blocks.valuesMove ? fit(group, blocks.hasImportance) : m_scales[index];
        Best best(floats(0), floats(0));
        for (const float step : Layout::kScaleSteps) {
            const Floats scale = clampTo(hn::Round(hn::MulAdd(fitted, m_perUnit, floats(step))), -kReach, kReach - 1);
            best.offer(errorAt(group, Layout::grid(), scale * m_unit), scale, scale);
        }
        m_scales[index] = best.first;
        return ScaledRounder(Layout::grid(), best.first * m_unit);
    }

    HWY_INLINE void pack(Codes codes, LanePacker& out) const
    {
        out.putHalf(Layout::kUnitAt, m_unit);
        for (size_t index = 0; index < kGroups; ++index) {
            out.putCode(Layout::scale(index), toInts(m_scales[index]) + ints(Layout::kScaleZero));
            Layout::putCodes(out, index, &codes[index * Layout::kGroupWeights]);
        }
    }

private:
    static constexpr size_t kGroups = 256 / Layout::kGroupWeights;
    static constexpr float kReach = 1 << (Layout::kScaleBits - 1);

    static HWY_NOINLINE Floats fit(const Group& group, bool hasImportance)
    {
        return searchScale(
            Group{group.values, group.weights, Layout::kGroupWeights}, Layout::grid(),
            std::span(Layout::kPeaks).first(hasImportance ? Layout::kPeaks.size() : Layout::kPlainPeaks));
    }

    /// Each is the freely fitted scale until its integer is chosen.
    std::array<Floats, kGroups> m_scales;
    Floats m_unit;
    Floats m_perUnit;
};

} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
