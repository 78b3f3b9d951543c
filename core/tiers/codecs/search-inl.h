// Searches for the scale, or the scale and offset, that rounds a group of weights with the least weighted error.
#if defined(TIERSCOPE_SEARCH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TIERSCOPE_SEARCH_INL
#undef TIERSCOPE_SEARCH_INL
#else
#define TIERSCOPE_SEARCH_INL
#endif

#include "tiers/codecs/feedback-inl.h"
#include "tiers/codecs/lattice-inl.h"

#include <cfloat>

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {

/// The weights that share one scale: a multiple of 4.
struct Group {
    const Floats* values;
    const Floats* weights;
    size_t count;

    HWY_INLINE Floats weigh(Floats amount, size_t at) const { return amount * weights[at]; }
};

/// A group in which every error counts alike. It needs no weighErrors(), which makes it about twice as fast.
struct PlainGroup {
    const Floats* values;
    size_t count;

    static HWY_INLINE Floats weigh(Floats amount, size_t /*at*/) { return amount; }
};

HWY_INLINE Group groupOf(const LaneBlocks& blocks, size_t index, size_t count)
{
    return {&blocks.values[index * count], &blocks.weights[index * count], count};
}

/// How much more an error counts on a large weight: by 1 + emphasis x |weight| / the block's RMS.
/// Plain squared error (zero) shrinks the large weights, which language models feel most.
struct Emphasis {
    float plain = 0;
    float withImportance = 0;
    /// Without importance, the ratio to the RMS is squared.
    bool isSteep = false;
};

/// Sets the search's weights to the importance alone, with the largest at 1.
HWY_INLINE void weighByImportance(const LaneBlocks blocks)
{
    if (!blocks.hasImportance) {
        std::fill_n(blocks.weights, blocks.count, floats(1));
        return;
    }
    Floats most = floats(0);
    for (size_t at = 0; at < blocks.count; at += 2)
        most = hn::Max(most, hn::Max(blocks.weights[at], blocks.weights[at + 1]));
    const Floats unit = inverseOf(most);
    // The floor keeps a column of zero importance from being rounded at random.
    for (size_t at = 0; at < blocks.count; ++at)
        blocks.weights[at] = hn::MulAdd(blocks.weights[at], unit, floats(1e-7F));
}

/// Sets the search's weights, and clips values far beyond any fp16 scale so that no sum overflows.
inline HWY_NOINLINE void weighErrors(const LaneBlocks blocks, Emphasis emphasis)
{
    const size_t count = blocks.count;
    Floats even = floats(0);
    Floats odd = floats(0);
    for (size_t at = 0; at < count; at += 2) {
        const Floats first = blocks.values[at] = clampTo(blocks.values[at], -0x1p30F, 0x1p30F);
        const Floats second = blocks.values[at + 1] = clampTo(blocks.values[at + 1], -0x1p30F, 0x1p30F);
        even = hn::MulAdd(first, first, even);
        odd = hn::MulAdd(second, second, odd);
    }
    const Floats rms = hn::Sqrt((even + odd) * floats(1 / static_cast<float>(count)));
    const Floats slope = divideOrZero(floats(blocks.hasImportance ? emphasis.withImportance : emphasis.plain), rms);
    if (!blocks.hasImportance && emphasis.isSteep) {
        const Floats curve = divideOrZero(slope, rms);
        for (size_t at = 0; at < count; ++at)
            blocks.weights[at] = hn::MulAdd(blocks.values[at] * blocks.values[at], curve, floats(1));
        return;
    }
    if (!blocks.hasImportance) {
        for (size_t at = 0; at < count; ++at)
            blocks.weights[at] = hn::MulAdd(hn::Abs(blocks.values[at]), slope, floats(1));
        return;
    }
    weighByImportance(blocks);
    for (size_t at = 0; at < count; ++at)
        blocks.weights[at] *= hn::MulAdd(hn::Abs(blocks.values[at]), slope, floats(1));
}

struct Range {
    Floats lowest;
    Floats highest;

    HWY_INLINE Floats magnitude() const { return greater(highest, hn::Neg(lowest)); }
    /// The end that is farther from zero.
    HWY_INLINE Floats peak() const { return hn::IfThenElse(highest > hn::Neg(lowest), highest, lowest); }
};

/// `count` is a multiple of 4.
HWY_INLINE Range rangeOf(const Floats* values, size_t count)
{
    Range range{values[0], values[0]};
    for (size_t at = 0; at < count; at += 4) {
        const Floats* four = values + at;
        range.lowest = lesser(range.lowest, lesser(lesser(four[0], four[1]), lesser(four[2], four[3])));
        range.highest = greater(range.highest, greater(greater(four[0], four[1]), greater(four[2], four[3])));
    }
    return range;
}

/// Keeps, per lane, the two numbers that came with the lowest cost so far.
struct Best {
    HWY_INLINE Best(Floats firstFallback, Floats secondFallback)
        : cost(floats(FLT_MAX))
        , first(firstFallback)
        , second(secondFallback)
    {
    }

    HWY_INLINE void offer(Floats newCost, Floats newFirst, Floats newSecond)
    {
        const Mask better = newCost < cost;
        cost = hn::IfThenElse(better, newCost, cost);
        first = hn::IfThenElse(better, newFirst, first);
        second = hn::IfThenElse(better, newSecond, second);
    }

    Floats cost;
    Floats first;
    Floats second;
};

/// The integers from `lowest` to `highest`. Every grid has level(), the nearest level to value x inverse, and code().
/// Clamping the bits as integers leaves the multipliers free.
class IntegerGrid {
public:
    HWY_INLINE IntegerGrid(Floats lowest, Floats highest)
        : m_lowest(bitsOf(lowest + floats(kRounder)))
        , m_highest(bitsOf(highest + floats(kRounder)))
    {
    }

    /// The grid of a two's complement integer.
    HWY_INLINE explicit IntegerGrid(int bits)
        : IntegerGrid(floats(static_cast<float>(-(1 << (bits - 1)))), floats(static_cast<float>((1 << (bits - 1)) - 1)))
    {
    }

    HWY_INLINE Floats level(Floats value, Floats inverse) const
    {
        return fromBits(clamped(hn::MulAdd(value, inverse, floats(kRounder)))) - floats(kRounder);
    }

    HWY_INLINE Floats nearest(Floats position) const
    {
        return fromBits(clamped(position + floats(kRounder))) - floats(kRounder);
    }

    HWY_INLINE Ints code(Floats value, Floats inverse) const
    {
        return clamped(hn::MulAdd(value, inverse, floats(kRounder))) - m_lowest;
    }

private:
    HWY_INLINE Ints clamped(Floats rounded) const { return hn::Min(hn::Max(bitsOf(rounded), m_lowest), m_highest); }

    Ints m_lowest;
    Ints m_highest;
};

/// Rounds to a grid's levels times a scale.
template <class Grid>
class ScaledRounder {
public:
    HWY_INLINE ScaledRounder(const Grid& grid, Floats scale)
        : m_grid(grid)
        , m_scale(scale)
        , m_inverse(inverseOf(scale))
    {
    }

    HWY_INLINE Ints code(Floats value) const { return m_grid.code(value, m_inverse); }
    HWY_INLINE Floats decoded(Floats value) const { return m_grid.level(value, m_inverse) * m_scale; }

private:
    Grid m_grid;
    Floats m_scale;
    Floats m_inverse;
};

/// The weighted squared error of the group at this scale.
template <class Grid>
HWY_INLINE Floats errorAt(const Group& group, const Grid& grid, Floats scale)
{
    const Floats inverse = inverseOf(scale);
    std::array<Floats, 4> sums{floats(0), floats(0), floats(0), floats(0)};
    for (size_t at = 0; at < group.count; at += 4) {
        for (size_t part = 0; part < 4; ++part) {
            const Floats value = group.values[at + part];
            const Floats error = hn::NegMulAdd(grid.level(value, inverse), scale, value);
            sums[part] = hn::MulAdd(group.weigh(error, at + part), error, sums[part]);
        }
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

struct ScaleFit {
    Floats scale;
    /// The weighted squared error, less a constant of the group.
    Floats cost;
};

/// Rounds the group at `inverse`, then fits the scale to those levels by least squares.
template <class Weights, class Grid>
HWY_INLINE ScaleFit fitScale(const Weights& group, const Grid& grid, Floats inverse)
{
    std::array<Floats, 2> levelValue{floats(0), floats(0)};
    std::array<Floats, 2> levelLevel{floats(0), floats(0)};
    for (size_t at = 0; at < group.count; at += 4) {
        for (size_t part = 0; part < 4; ++part) {
            const Floats value = group.values[at + part];
            const Floats level = grid.level(value, inverse);
            const Floats weighted = group.weigh(level, at + part);
            levelValue[part % 2] = hn::MulAdd(weighted, value, levelValue[part % 2]);
            levelLevel[part % 2] = hn::MulAdd(weighted, level, levelLevel[part % 2]);
        }
    }
    const Floats product = levelValue[0] + levelValue[1];
    const Floats scale = divideOrZero(product, levelLevel[0] + levelLevel[1]);
    return {scale, hn::Neg(scale * product)};
}

/// Tries the group's peak at each of these points on the grid, and returns the best fitted scale. Given the size of the
/// lowest level of a grid of integers, it also tries the step that the values have already, if they have one.
template <class Weights, class Grid>
HWY_INLINE Floats searchScale(const Weights& group, const Grid& grid, std::span<const float> peakPoints,
                              float latticeReach = 0)
{
    const Floats peak = rangeOf(group.values, group.count).peak();
    const Floats perPeak = inverseOf(peak);
    Best best(floats(0), floats(0));
    for (const float point : peakPoints) {
        const ScaleFit fit = fitScale(group, grid, perPeak * floats(point));
        best.offer(fit.cost, fit.scale, fit.scale);
    }
    if (latticeReach == 0)
        return best.first;
    const Floats inverse = latticeInverse({group.values, group.count}, floats(0), hn::Abs(peak), latticeReach);
    if (isAnyFound(inverse)) {
        const ScaleFit fit = fitScale(group, grid, hn::CopySignToAbs(inverse, hn::Neg(peak)));
        best.offer(fit.cost, fit.scale, fit.scale);
    }
    return best.first;
}

/// value = level x scale + offset, with levels from 0 up.
struct Affine {
    Floats scale;
    Floats offset;
};

class AffineGrid {
public:
    HWY_INLINE AffineGrid(Floats inverse, Floats offset, float top)
        : m_inverse(inverse)
        , m_bias(hn::Neg(offset * inverse))
        , m_top(bitsOf(floats(top)))
    {
    }

    HWY_INLINE Floats level(Floats value) const
    {
        // Negative floats are negative as integers too, and the others keep their order.
        return fromBits(hn::Min(hn::Max(bitsOf(hn::Round(hn::MulAdd(value, m_inverse, m_bias))), ints(0)), m_top));
    }

private:
    Floats m_inverse;
    Floats m_bias;
    Ints m_top;
};

class AffineRounder {
public:
    HWY_INLINE AffineRounder(Affine affine, float top)
        : m_affine(affine)
        , m_grid(inverseOf(affine.scale), affine.offset, top)
    {
    }

    HWY_INLINE Ints code(Floats value) const { return toInts(m_grid.level(value)); }
    HWY_INLINE Floats decoded(Floats value) const
    {
        return hn::MulAdd(m_grid.level(value), m_affine.scale, m_affine.offset);
    }

private:
    Affine m_affine;
    AffineGrid m_grid;
};

HWY_INLINE Floats errorAt(const Group& group, Affine affine, float top)
{
    const AffineGrid grid(inverseOf(affine.scale), affine.offset, top);
    std::array<Floats, 4> sums{floats(0), floats(0), floats(0), floats(0)};
    for (size_t at = 0; at < group.count; at += 4) {
        for (size_t part = 0; part < 4; ++part) {
            const Floats value = group.values[at + part];
            const Floats error = hn::NegMulAdd(grid.level(value), affine.scale, value - affine.offset);
            sums[part] = hn::MulAdd(group.weigh(error, at + part), error, sums[part]);
        }
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/// How many levels beyond each end of the grid the group's lowest and highest values are put.
struct Overhang {
    float below;
    float above;
};

struct AffineFit {
    Affine affine;
    /// The group's weighted mean, which the fitted line passes through.
    Floats mean;
};

/// Rounds a group to trial lines, fits a line to each set of levels by least squares, and keeps the best.
/// Values and levels are taken from the weighted mean: one column can outweigh the rest a millionfold, and sums taken
/// from zero would then cancel to nothing.
template <class Weights>
class AffineSearch {
public:
    /// `includeZero` is for formats that cannot store an offset above zero.
    HWY_INLINE AffineSearch(const Weights& group, float top, bool includeZero)
        : m_group(group)
        , m_top(top)
        , m_includeZero(includeZero)
        , m_range(rangeOf(group.values, group.count))
        , m_best(floats(0), floats(0))
    {
        if (includeZero)
            m_range.lowest = lesser(m_range.lowest, floats(0));
        m_best.first = (m_range.highest - m_range.lowest) * floats(1 / top);
        m_best.second = m_range.lowest;
        std::array<Floats, 2> total{floats(0), floats(0)};
        std::array<Floats, 2> sum{floats(0), floats(0)};
        for (size_t at = 0; at < group.count; at += 2) {
            for (size_t part = 0; part < 2; ++part) {
                total[part] += group.weigh(floats(1), at + part);
                sum[part] += group.weigh(group.values[at + part], at + part);
            }
        }
        m_perTotal = floats(1) / (total[0] + total[1]);
        m_mean = (sum[0] + sum[1]) * m_perTotal;
        for (size_t at = 0; at < group.count; ++at)
            m_centred[at] = group.values[at] - m_mean;
    }

    HWY_INLINE void tryEach(std::span<const Overhang> overhangs)
    {
        const Floats perSpan = inverseOf(m_range.highest - m_range.lowest);
        for (const Overhang overhang : overhangs) {
            const Floats inverse = perSpan * floats(m_top + overhang.below + overhang.above);
            const Floats meanPosition = hn::MulSub(m_mean - m_range.lowest, inverse, floats(overhang.below));
            // Within half a level of the grid's ends, nothing rounds past them.
            if (std::max(overhang.below, overhang.above) < 0.45F)
                tryLine<false>(inverse, meanPosition);
            else
                tryLine(inverse, meanPosition);
        }
    }

    /// Tries the step that the values have already, if they have one.
    HWY_INLINE void tryLattice()
    {
        const Floats inverse =
            latticeInverse({m_group.values, m_group.count}, m_group.values[0], m_range.highest - m_range.lowest, m_top);
        if (isAnyFound(inverse))
            tryLine(inverse, (m_mean - m_range.lowest) * inverse);
    }

    /// Rounds once more to the best line so far.
    HWY_INLINE void polish()
    {
        const Floats inverse = inverseOf(m_best.first);
        tryLine(inverse, (m_mean - m_best.second) * inverse);
    }

    HWY_INLINE AffineFit best() const { return {{m_best.first, m_best.second}, m_mean}; }

private:
    template <bool Clamps = true>
    HWY_INLINE void tryLine(Floats inverse, Floats meanPosition)
    {
        const Floats base = clampTo(hn::Round(meanPosition), 0, m_top);
        const Floats shift = meanPosition - base;
        const IntegerGrid grid(hn::Neg(base), floats(m_top) - base);
        std::array<Floats, 2> level{floats(0), floats(0)};
        std::array<Floats, 2> levelValue{floats(0), floats(0)};
        std::array<Floats, 2> levelLevel{floats(0), floats(0)};
        for (size_t at = 0; at < m_group.count; at += 4) {
            for (size_t part = 0; part < 4; ++part) {
                const Floats position = hn::MulAdd(m_centred[at + part], inverse, shift);
                const Floats nearest =
                    Clamps ? grid.nearest(position) : (position + floats(kRounder)) - floats(kRounder);
                const Floats weighted = m_group.weigh(nearest, at + part);
                level[part % 2] += weighted;
                levelValue[part % 2] = hn::MulAdd(weighted, m_centred[at + part], levelValue[part % 2]);
                levelLevel[part % 2] = hn::MulAdd(weighted, nearest, levelLevel[part % 2]);
            }
        }
        const Floats levelSum = level[0] + level[1];
        const Floats squares = levelLevel[0] + levelLevel[1];
        const Floats meanLevel = levelSum * m_perTotal;
        const Floats spread = hn::NegMulAdd(levelSum, meanLevel, squares);
        const Floats product = levelValue[0] + levelValue[1];
        const Floats scale = product / spread;
        const Floats offset = hn::NegMulAdd(scale, meanLevel + base, m_mean);
        // No line is determined where every value is on one level.
        Mask usable = hn::And(spread > squares * floats(1e-4F), scale > floats(0));
        if (m_includeZero)
            usable = hn::And(usable, offset <= floats(0));
        m_best.offer(hn::IfThenElse(usable, hn::Neg(scale * product), floats(FLT_MAX)), scale, offset);
    }

    std::array<Floats, 32> m_centred;
    Weights m_group;
    float m_top;
    bool m_includeZero;
    Range m_range;
    Best m_best;
    Floats m_perTotal;
    Floats m_mean;
};

} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
