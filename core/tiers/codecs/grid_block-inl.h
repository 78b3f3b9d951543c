// Encodes and decodes 256 weights as an f16 unit x an odd scale per group x points of a grid. A Layout gives each
// field's place in bits.
#if defined(TIERSCOPE_GRID_BLOCK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TIERSCOPE_GRID_BLOCK_INL
#undef TIERSCOPE_GRID_BLOCK_INL
#else
#define TIERSCOPE_GRID_BLOCK_INL
#endif

#include "tiers/codecs/point_search-inl.h"
#include "tiers/codecs/search-inl.h"
#include "tiers/codecs/unpack-inl.h"

#include <bit>

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {

enum class Signs : uint8_t { Free, Even, ShiftPerRun, ShiftPerGroup };

struct GridFormat {
    const PointGrid& (*grid)();
    size_t pointWeights;
    size_t groupWeights;
    Signs signs;
    /// Of a point's number, beyond its low 8.
    int highBits;
    int scaleBits;
    float step;

    constexpr bool isShifted() const { return signs == Signs::ShiftPerRun || signs == Signs::ShiftPerGroup; }
    constexpr int signBits() const { return isShifted() ? 1 : signs == Signs::Even ? 7 : 8; }
};

struct GridTuning {
    /// Where a group's typical weight is first tried, among the levels.
    float typicalLevel;
    /// The odd scale that the block's widest group is expected to take.
    float widestScale;
    /// How many neighbouring scales each group tries.
    int trials;
};

inline constexpr size_t kGridRun = 8;
inline constexpr float kGridShift = 0.125F;

/// Rounds runs at one scale. A run's codes are its one or two points, and then in the third place its signs or shift.
template <class Layout>
class GridRounder {
public:
    /// `shiftsDown` counts only where a group has one shift.
    HWY_INLINE GridRounder(Floats scale, Mask shiftsDown)
        : m_scale(scale)
        , m_inverse(inverseOf(scale))
        , m_shift(hn::IfThenElse(shiftsDown, floats(-kGridShift), floats(kGridShift)))
    {
    }

    /// The weighted squared error. Without room for codes, that is all it finds.
    HWY_NOINLINE Floats round(const LaneRun& run) const
    {
        Wanted wanted;
        for (size_t at = 0; at < kGridRun; ++at)
            wanted[at] = clampTo(run.values[at] * m_inverse, -kFarthest, kFarthest);
        const Floats error = kFormat.isShifted() ? roundShifted(wanted, run) : roundSigned(wanted, run);
        if (run.decoded)
            decode(run);
        return error * m_scale * m_scale;
    }

private:
    using Wanted = std::array<Floats, kGridRun>;
    static constexpr GridFormat kFormat = Layout::kFormat;
    static constexpr size_t kSize = kFormat.pointWeights;
    static constexpr int kSizeBits = std::countr_zero(kSize);
    /// Beyond it, a float could not tell which level is nearer.
    static constexpr float kFarthest = 0x1p16F;
    /// The steps of the search's tables that a usual weight's miss by a whole level comes to.
    static constexpr float kStepsPerGap = 64;

    static HWY_INLINE Floats searchPoints(const Wanted& wanted, const Floats* weights, Ints* points)
    {
        const PointGrid& grid = kFormat.grid();
        const float gap = grid.levels[1] - grid.levels[0];
        Floats error = floats(0);
        for (size_t first = 0; first < kGridRun; first += kSize) {
            // The mean of the floats' bits is about their geometric mean, which no one weight dominates.
            Ints bits = ints(0);
            for (size_t at = first; at < first + kSize; ++at)
                bits += hn::ShiftRight<kSizeBits>(bitsOf(weights[at]));
            const Floats gain = floats(kStepsPerGap / (gap * gap)) / fromBits(bits);
            error += PointSearch<kSize>(grid, &wanted[first], weights + first, gain)
                         .run(points ? points + first / kSize : nullptr);
        }
        return error;
    }

    HWY_INLINE Floats roundShifted(const Wanted& wanted, const LaneRun& run) const
    {
        const auto shiftedBy = [&](Floats shift, Ints* point) HWY_ATTR {
            Wanted moved;
            for (size_t at = 0; at < kGridRun; ++at)
                moved[at] = wanted[at] - shift;
            return searchPoints(moved, run.weights, point);
        };
        if constexpr (kFormat.signs == Signs::ShiftPerRun) {
            if (!run.codes)
                return shiftedBy(likelyShift(wanted, run.weights), nullptr);
            Ints upPoint;
            Ints downPoint;
            const Floats up = shiftedBy(floats(kGridShift), &upPoint);
            const Floats down = shiftedBy(floats(-kGridShift), &downPoint);
            run.codes[0] = select(down < up, downPoint, upPoint);
            run.codes[2] = select(down < up, ints(1), ints(0));
            return hn::Min(up, down);
        }
        if (run.codes)
            run.codes[2] = select(m_shift < floats(0), ints(1), ints(0));
        return shiftedBy(m_shift, run.codes);
    }

    /// The better one if any levels could go together. Scales rank much the same by it, at half the cost of trying
    /// both.
    static HWY_INLINE Floats likelyShift(const Wanted& wanted, const Floats* weights)
    {
        Floats pull = floats(0);
        for (size_t at = 0; at < kGridRun; ++at)
            pull = hn::MulAdd(weights[at], wanted[at] - hn::Round(clampTo(wanted[at], -1, 1)), pull);
        return hn::CopySignToAbs(floats(kGridShift), pull);
    }

    static HWY_INLINE Floats roundSigned(Wanted& wanted, const LaneRun& run)
    {
        Ints signs = ints(0);
        Ints parity = ints(0);
        for (size_t at = 0; at < kGridRun; ++at) {
            const Ints negative = hn::ShiftRight<31>(bitsOf(wanted[at]));
            signs = hn::Or(signs, hn::And(negative, ints(1 << at)));
            parity = hn::Xor(parity, negative);
            wanted[at] = hn::Abs(wanted[at]);
        }
        if constexpr (kFormat.signs == Signs::Even) {
            const Ints flipped = hn::And(cheapestFlip(wanted, run.weights), parity);
            signs = hn::Xor(signs, flipped);
            for (size_t at = 0; at < kGridRun; ++at) {
                const auto isFlipped = hn::RebindMask(FloatTag(), flipped == ints(1 << at));
                wanted[at] = hn::IfThenElse(isFlipped, hn::Neg(wanted[at]), wanted[at]);
            }
        }
        if (run.codes)
            run.codes[2] = signs;
        return searchPoints(wanted, run.weights, run.codes);
    }

    /// The bit of the weight that loses least by taking the lowest level with the wrong sign.
    static HWY_INLINE Ints cheapestFlip(const Wanted& wanted, const Floats* weights)
    {
        const std::vector<float>& levels = kFormat.grid().levels;
        Best best(floats(1), floats(0));
        for (size_t at = 0; at < kGridRun; ++at) {
            const Floats right =
                hn::Min(hn::Abs(wanted[at] - floats(levels[0])), hn::Abs(wanted[at] - floats(levels[1])));
            const Floats wrong = wanted[at] + floats(levels[0]);
            best.offer((wrong - right) * (wrong + right) * weights[at], floats(static_cast<float>(1 << at)), floats(0));
        }
        return toInts(best.first);
    }

    HWY_INLINE void decode(const LaneRun& run) const
    {
        const float* values = kFormat.grid().values.data();
        for (size_t at = 0; at < kGridRun; ++at) {
            const Ints index = hn::ShiftLeft<kSizeBits>(run.codes[at / kSize]);
            const Floats level = hn::GatherIndex(FloatTag(), values + at % kSize, index);
            const Ints bit = ints(kFormat.isShifted() ? 1 : 1 << at);
            const Floats sign =
                hn::IfThenElse(hn::RebindMask(FloatTag(), hn::TestBit(run.codes[2], bit)), floats(-1), floats(1));
            run.decoded[at] = m_scale * (kFormat.isShifted() ? level + sign * floats(kGridShift) : level * sign);
        }
    }

    Floats m_scale;
    Floats m_inverse;
    Floats m_shift;
};

/// Takes the unit from a guess at each group's scale, and then tries the stored scales around that guess.
template <class Layout>
class GridBlock {
public:
    static constexpr size_t kRunWeights = kGridRun;
    static constexpr size_t groupWeights(size_t /*blockWeights*/) { return kFormat.groupWeights; }

    HWY_NOINLINE void prepare(const LaneBlocks& blocks)
    {
        weighErrors(blocks, {});
        Floats widest = floats(0);
        for (size_t index = 0; index < kGroups; ++index)
            widest = greater(widest, m_scales[index] = guessScale(groupOf(blocks, index, kFormat.groupWeights)));
        m_unit = roundScaleToHalf(widest * floats(1 / (Layout::kTuning.widestScale * kFormat.step)));
    }

    HWY_NOINLINE GridRounder<Layout> chooseScale(const LaneBlocks& blocks, size_t index)
    {
        const Group group = groupOf(blocks, index, kFormat.groupWeights);
        const Floats step = m_unit * floats(kFormat.step);
        const Floats guess = divideOrZero(blocks.valuesMove ? guessScale(group) : m_scales[index], step);
        constexpr auto trials = static_cast<float>(Layout::kTuning.trials);
        const Floats lowest = clampTo(hn::Round(hn::MulSub(guess, floats(0.5F), floats(trials / 2))), 0,
                                      (1 << kFormat.scaleBits) - trials);
        const auto rounderAt = [&](Floats scale, Floats shift) HWY_ATTR {
            return GridRounder<Layout>(step * hn::MulAdd(scale, floats(2), floats(1)), shift > floats(0));
        };
        Best best(lowest, floats(0));
        for (int trial = 0; trial < Layout::kTuning.trials; ++trial) {
            for (int shift = 0; shift < (kFormat.signs == Signs::ShiftPerGroup ? 2 : 1); ++shift) {
                const Floats scale = lowest + floats(static_cast<float>(trial));
                const GridRounder<Layout> rounder = rounderAt(scale, floats(static_cast<float>(shift)));
                Floats error = floats(0);
                for (size_t at = 0; at < group.count; at += kGridRun)
                    error += rounder.round({group.values + at, group.weights + at, nullptr, nullptr});
                best.offer(error, scale, floats(static_cast<float>(shift)));
            }
        }
        m_scales[index] = best.first;
        return rounderAt(best.first, best.second);
    }

    HWY_NOINLINE void pack(Codes codes, LanePacker& out) const
    {
        const auto put = [&](size_t bit, int bits, Ints value) HWY_ATTR {
            out.put(bit / 8, hn::ShiftLeftSame(hn::And(value, ints((1 << bits) - 1)), static_cast<int>(bit % 8)));
        };
        for (size_t nibble = 0; nibble < 4; ++nibble)
            put(Layout::unitNibble(nibble), 4, hn::ShiftRightSame(halfBits(m_unit), static_cast<int>(4 * nibble)));
        for (size_t index = 0; index < kGroups; ++index)
            put(Layout::scale(index), kFormat.scaleBits, toInts(m_scales[index]));
        for (size_t at = 0; at < codes.size(); at += kFormat.pointWeights) {
            const size_t run = at / kGridRun;
            const Ints number = codes[run * kGridRun + at % kGridRun / kFormat.pointWeights];
            put(Layout::point(at / kFormat.pointWeights), 8, number);
            put(Layout::highBits(at / kFormat.pointWeights), kFormat.highBits, hn::ShiftRight<8>(number));
            put(Layout::signs(run), kFormat.signBits(), codes[run * kGridRun + 2]);
        }
    }

private:
    static constexpr GridFormat kFormat = Layout::kFormat;
    static constexpr size_t kGroups = 256 / kFormat.groupWeights;

    /// Mostly the one that gives the group the spread of the grid's points. Another wins where it would do much better
    /// if any levels could go together, as with an outlier or a column that dwarfs the rest.
    static HWY_NOINLINE Floats guessScale(const Group& group)
    {
        std::array<Floats, kFormat.groupWeights> sizes;
        Floats total = floats(0);
        Floats squares = floats(0);
        Floats peak = floats(0);
        for (size_t at = 0; at < sizes.size(); ++at) {
            const Floats weight = hn::Sqrt(group.weights[at]);
            sizes[at] = hn::Abs(group.values[at]);
            total += weight;
            squares = hn::MulAdd(weight * sizes[at], sizes[at], squares);
            peak = hn::Max(peak, sizes[at]);
        }
        const std::vector<float>& levels = kFormat.grid().levels;
        const float lowest = kFormat.isShifted() ? kGridShift : levels.front();
        const auto top = static_cast<float>(kFormat.isShifted() ? 1 : levels.size() - 1);
        const float highest = levels.back() + (kFormat.isShifted() ? kGridShift : 0);
        Best best(floats(0), floats(0));
        const auto offer = [&](Floats scale, float handicap) HWY_ATTR {
            const Affine line{scale * floats((highest - lowest) / top), scale * floats(lowest)};
            best.offer(errorAt({sizes.data(), group.weights, sizes.size()}, line, top) * floats(handicap), scale,
                       scale);
        };
        const Floats usual = hn::Sqrt(squares / total) * floats(1 / Layout::kTuning.typicalLevel);
        const Floats unclipped = peak * floats(1 / highest);
        offer(usual, 1);
        offer(usual * floats(1.25F), 1.2F);
        offer(usual * floats(0.8F), 1.25F);
        offer((usual + unclipped) * floats(0.5F), 1.1F);
        offer(unclipped, 1.3F);
        return best.first;
    }

    /// Each is the guess until the stored scale is chosen.
    std::array<Floats, kGroups> m_scales;
    Floats m_unit;
};

/// Every product is exact in a float, so the order of the factors changes no bit.
template <class Layout>
HWY_INLINE void decodeGridBlocks(const DecodeBatch& batch)
{
    constexpr GridFormat format = Layout::kFormat;
    const float* levels = format.grid().values.data();
    const RowTag tag;
    for (size_t index = 0; index < batch.blocks; ++index) {
        const uint8_t* block = batch.in + index * batch.block.bytes;
        const auto field = [block](size_t bit, int bits) {
            const unsigned next = bit % 8 + static_cast<size_t>(bits) > 8 ? block[bit / 8 + 1] : 0U;
            return (block[bit / 8] | next << 8) >> bit % 8 & ((1U << bits) - 1);
        };
        std::array<uint8_t, 2> half{};
        for (size_t nibble = 0; nibble < 4; ++nibble)
            half[nibble / 2] |= static_cast<uint8_t>(field(Layout::unitNibble(nibble), 4) << nibble % 2 * 4);
        const float step = halfAt(half.data()) * format.step;
        float* out = batch.out + index * 256;
        HWY_UNROLL(32)
        for (size_t run = 0; run < 256 / kGridRun; ++run) {
            const unsigned stored = field(Layout::scale(run * kGridRun / format.groupWeights), format.scaleBits);
            const RowFloats scale = hn::Set(tag, step * static_cast<float>(2 * stored + 1));
            unsigned signs = field(Layout::signs(run), format.signBits());
            if constexpr (format.signs == Signs::Even)
                signs |= static_cast<unsigned>(std::popcount(signs)) % 2 << 7;
            const auto pointAt = [&](size_t at) {
                const size_t point = (run * kGridRun + at) / format.pointWeights;
                const unsigned number =
                    field(Layout::point(point), 8) | field(Layout::highBits(point), format.highBits) << 8;
                return levels + number * format.pointWeights + at % format.pointWeights;
            };
            for (size_t at = 0; at < kGridRun; at += kRowLanes) {
                RowFloats level;
                if constexpr (format.pointWeights == 4) {
                    const std::array<const float*, 5> halves{pointAt(at), nullptr, nullptr, nullptr, pointAt(4)};
                    level = loadQuads(tag, halves.data(), 0);
                } else {
                    level = hn::LoadU(tag, pointAt(at));
                }
                if constexpr (format.isShifted())
                    level += hn::Set(tag, kGridShift - static_cast<float>(signs) * 2 * kGridShift);
                else
                    level = hn::Xor(level, hn::BitCast(tag, whereBitSet(signs >> at, INT32_MIN)));
                hn::StoreU(level * scale, tag, out + run * kGridRun + at);
            }
        }
    }
}

} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
