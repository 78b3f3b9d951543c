// Finds the point of a grid with the least weighted error, by trying all that are near. A point's error is a sum over
// its four quarters, each of which has at most 11 values. So each lane's errors become four tables of bytes, and a
// shuffle then looks up as many points at once as a vector has bytes.
#if defined(TIERSCOPE_POINT_SEARCH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TIERSCOPE_POINT_SEARCH_INL
#undef TIERSCOPE_POINT_SEARCH_INL
#else
#define TIERSCOPE_POINT_SEARCH_INL
#endif

#include "tiers/codecs/point_grid.h"
#include "tiers/codecs/simd-inl.h"

#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {

using ByteTag = hn::ScalableTag<uint8_t>;
using ByteLanes = hn::Vec<ByteTag>;

template <class Tag>
HWY_INLINE uint8_t leastByte(Tag tag, hn::Vec<Tag> bytes)
{
#if HWY_TARGET != HWY_SCALAR
    if constexpr (hn::MaxLanes(Tag()) > 1) {
        constexpr hn::Half<Tag> half;
        return leastByte(half, hn::Min(hn::LowerHalf(half, bytes), hn::UpperHalf(half, bytes)));
    }
#endif
    (void)tag;
    return hn::GetLane(bytes);
}

/// `Size` weights to a point.
template <size_t Size>
class PointSearch {
public:
    /// `wanted` is in the grid's own units. `gain` turns a weighted squared error into steps of the tables.
    HWY_INLINE PointSearch(const PointGrid& grid, const Floats* wanted, const Floats* weights, Floats gain)
        : m_grid(grid)
        , m_wanted(wanted)
        , m_weights(weights)
        , m_gain(gain)
    {
    }

    /// The best point's error, and its number unless `points` is null.
    HWY_NOINLINE Floats run(Ints* points)
    {
        std::array<int32_t, kLanes> least;
        std::array<int32_t, kLanes> found{};
        least.fill(kFull);
        findCells();
        // Where every point overflows a byte, the steps are made coarser.
        for (int attempt = 0; attempt < 64; ++attempt) {
            const Floats floor = fillTables();
            for (size_t lane = 0; lane < kLanes; ++lane) {
                if (least[lane] == kFull)
                    least[lane] = points ? find(lane, found[lane]) : scan<false>(lane, nullptr);
            }
            const Floats steps = toFloats(hn::LoadU(IntTag(), least.data()));
            const Mask overflows = steps == floats(kFull);
            m_error = floor + steps / m_gain;
            if (hn::AllFalse(FloatTag(), overflows))
                break;
            m_gain = hn::IfThenElse(overflows, m_gain * floats(0.25F), m_gain);
        }
        if (points)
            *points = hn::LoadU(IntTag(), found.data());
        return m_error;
    }

private:
    static constexpr size_t kLevels = Size == 8 ? 3 : 8;
    static constexpr int32_t kFull = 255;

    HWY_INLINE void findCells()
    {
        constexpr size_t cuts = Size == 8 ? 1 : 3;
        Ints cells = ints(0);
        for (size_t place = Size; place-- > 0;) {
            cells = hn::ShiftLeft<8 / Size>(cells);
            for (size_t cut = 0; cut < cuts; ++cut)
                cells -= bitsOf(hn::VecFromMask(FloatTag(), m_wanted[place] > floats(m_grid.cuts[cut])));
        }
        hn::StoreU(cells, IntTag(), m_cells.data());
    }

    HWY_INLINE size_t firstCandidateOf(size_t lane) const
    {
        return static_cast<size_t>(m_cells[lane]) * m_grid.candidates;
    }

    /// Each level's error beyond the least, in steps. The least is added to `floor`.
    HWY_INLINE std::array<Ints, kLevels> stepsAt(size_t place, Floats& floor) const
    {
        std::array<Floats, kLevels> squares;
        for (size_t level = 0; level < kLevels; ++level) {
            const Floats miss = m_wanted[place] - floats(m_grid.levels[level]);
            squares[level] = miss * miss;
        }
        Floats least = squares[0];
        for (size_t level = 1; level < kLevels; ++level)
            least = hn::Min(least, squares[level]);
        floor = hn::MulAdd(least, m_weights[place], floor);
        const Floats gain = m_weights[place] * m_gain;
        std::array<Ints, kLevels> steps;
        for (size_t level = 0; level < kLevels; ++level)
            steps[level] = toInts(hn::Min((squares[level] - least) * gain, floats(kFull)));
        return steps;
    }

    static HWY_INLINE Ints wordOf(Ints first, Ints second, Ints third, Ints fourth)
    {
        return hn::Or(hn::Or(first, hn::ShiftLeft<8>(second)),
                      hn::Or(hn::ShiftLeft<16>(third), hn::ShiftLeft<24>(fourth)));
    }

    /// Returns the error that is left if each weight could take its own best level.
    HWY_INLINE Floats fillTables()
    {
        Floats floor = floats(0);
        for (size_t part = 0; part < PointGrid::kParts; ++part) {
            std::array<Ints, 3> words;
            if constexpr (Size == 8) {
                const auto first = stepsAt(2 * part, floor);
                const auto second = stepsAt(2 * part + 1, floor);
                for (size_t level = 0; level < kLevels; ++level) {
                    const auto sum = [&](size_t other)
                                         HWY_ATTR { return hn::Min(first[other] + second[level], ints(kFull)); };
                    words[level] = wordOf(sum(0), sum(1), sum(2), ints(0));
                }
            } else {
                const auto steps = stepsAt(part, floor);
                words = {wordOf(steps[0], steps[1], steps[2], steps[3]), wordOf(steps[4], steps[5], steps[6], steps[7]),
                         ints(0)};
            }
            hn::StoreInterleaved4(words[0], words[1], words[2], ints(0), IntTag(), m_tables[part].data());
        }
        return floor;
    }

    template <bool KeepsSums>
    HWY_INLINE uint8_t scan(size_t lane, uint8_t* sums) const
    {
        const ByteTag tag;
        const auto tableOf = [&](size_t part) { return reinterpret_cast<const uint8_t*>(&m_tables[part][lane * 4]); };
        const size_t count = m_grid.candidates;
        std::array<const uint8_t*, PointGrid::kParts> digits;
        for (size_t part = 0; part < PointGrid::kParts; ++part)
            digits[part] = &m_grid.parts[firstCandidateOf(lane) * PointGrid::kParts + part * count];
#if HWY_TARGET == HWY_SCALAR
        const auto errors = [&](size_t part, size_t point) { return hn::Set(tag, tableOf(part)[digits[part][point]]); };
#else
        std::array<ByteLanes, PointGrid::kParts> tables;
        for (size_t part = 0; part < PointGrid::kParts; ++part)
            tables[part] = hn::LoadDup128(tag, tableOf(part));
        const auto errors = [&](size_t part, size_t point) HWY_ATTR {
            return hn::TableLookupBytes(tables[part], hn::LoadU(tag, digits[part] + point));
        };
#endif
        ByteLanes least = hn::Set(tag, kFull);
        for (size_t point = 0; point < count; point += hn::Lanes(tag)) {
            const ByteLanes sum = hn::SaturatedAdd(hn::SaturatedAdd(errors(0, point), errors(1, point)),
                                                   hn::SaturatedAdd(errors(2, point), errors(3, point)));
            least = hn::Min(least, sum);
            if constexpr (KeepsSums)
                hn::StoreU(sum, tag, sums + point);
        }
        return leastByte(tag, least);
    }

    HWY_INLINE uint8_t find(size_t lane, int32_t& point) const
    {
        HWY_ALIGN std::array<uint8_t, PointGrid::kMostCandidates> sums;
        const uint8_t least = scan<true>(lane, sums.data());
        const void* first = std::memchr(sums.data(), least, m_grid.candidates);
        point = m_grid.numbers[firstCandidateOf(lane)
                               + static_cast<size_t>(static_cast<const uint8_t*>(first) - sums.data())];
        return least;
    }

    /// Sixteen bytes for each lane.
    HWY_ALIGN std::array<std::array<int32_t, 4 * kLanes>, PointGrid::kParts> m_tables;
    std::array<int32_t, kLanes> m_cells;
    const PointGrid& m_grid;
    const Floats* m_wanted;
    const Floats* m_weights;
    Floats m_gain;
    Floats m_error;
};

} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
