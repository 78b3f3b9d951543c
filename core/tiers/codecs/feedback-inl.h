// The frame that rounds with error feedback. Each vector lane holds one whole row, and follows a FeedbackSchedule.
#if defined(TIERSCOPE_FEEDBACK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TIERSCOPE_FEEDBACK_INL
#undef TIERSCOPE_FEEDBACK_INL
#else
#define TIERSCOPE_FEEDBACK_INL
#endif

#include "base/bytes.h"
#include "tiers/codecs/lanes-inl.h"
#include "tiers/feedback.h"

#include <hwy/aligned_allocator.h>

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {

/// Uninitialised, and aligned for vectors.
template <class Item>
class LaneArray {
public:
    explicit LaneArray(size_t count)
        : m_bytes(hwy::AllocateAligned<uint8_t>(count * sizeof(Item)))
    {
        if (!m_bytes)
            throw std::bad_alloc();
    }

    HWY_INLINE Item* data() const { return reinterpret_cast<Item*>(m_bytes.get()); }
    HWY_INLINE Item& operator[](size_t at) const { return data()[at]; }

private:
    hwy::AlignedFreeUniquePtr<uint8_t[]> m_bytes; // NOLINT(modernize-avoid-c-arrays)
};

/// out += matrix x in, where the matrix is in runs as a FeedbackSchedule has it.
inline HWY_NOINLINE void addMapped(const float* matrix, const Floats* in, size_t inputs, Floats* out, size_t outputs)
{
    constexpr size_t run = FeedbackSchedule::kRun;
    for (size_t first = 0; first < outputs; first += run) {
        std::array<Floats, run> sums;
        HWY_UNROLL(8)
        for (size_t at = 0; at < run; ++at)
            sums[at] = out[first + at];
        for (size_t input = 0; input < inputs; ++input, matrix += run) {
            HWY_UNROLL(8)
            for (size_t at = 0; at < run; ++at)
                sums[at] = hn::MulAdd(floats(matrix[at]), in[input], sums[at]);
        }
        HWY_UNROLL(8)
        for (size_t at = 0; at < run; ++at)
            out[first + at] = sums[at];
    }
}

/// A row in each lane, on its way through the schedule.
class LaneRows {
public:
    using Step = FeedbackSchedule::Step;

    LaneRows(const EncodeBatch& batch, const FeedbackSchedule& schedule, size_t groupWeights)
        : m_batch(batch)
        , m_schedule(schedule)
        , m_size(groupWeights)
        , m_columns(m_schedule.costs.size())
        , m_values(m_columns)
        , m_weights(m_columns)
        , m_codes(m_columns)
        , m_carry(m_schedule.directions)
        , m_longestShift(1)
        , m_originals(groupWeights)
        , m_wanted(groupWeights)
        , m_errors(groupWeights)
    {
    }

    /// From this row on, of a batch of `rows`.
    HWY_NOINLINE void load(size_t firstRow, size_t rows)
    {
        loadLanes({m_batch.values, rows * m_columns}, firstRow * m_columns, m_columns,
                  std::min(kLanes, rows - firstRow), m_values.data());
        Floats peak = floats(0);
        for (size_t column = 0; column < m_columns; ++column) {
            m_weights[column] = floats(m_schedule.costs[column]);
            peak = hn::Max(peak, hn::Abs(m_values[column]));
        }
        m_longestShift[0] = peak * floats(kLongestShift);
        for (size_t direction = 0; direction < m_schedule.directions; ++direction)
            m_carry[direction] = floats(0);
    }

    LaneBlocks block(size_t index) const
    {
        const size_t count = m_batch.block.weights;
        return {&m_values[index * count], &m_weights[index * count], count, true, m_batch.tensorScale, true};
    }

    Codes codesOf(size_t block) const { return {&m_codes[block * m_batch.block.weights], m_batch.block.weights}; }

    /// Moves the group's values to where they best cancel the errors so far.
    HWY_NOINLINE void shift(const Step& step)
    {
        Floats* values = &m_values[step.group * m_size];
        for (size_t turn = 0; turn < m_size; ++turn)
            m_originals[turn] = m_wanted[turn] = values[step.order[turn]];
        addMapped(step.shifts.data(), m_carry.data(), m_schedule.directions, m_wanted.data(), m_size);
        for (size_t turn = 0; turn < m_size; ++turn) {
            m_wanted[turn] = lesser(greater(m_originals[turn] - m_longestShift[0], m_wanted[turn]),
                                    m_originals[turn] + m_longestShift[0]);
            values[step.order[turn]] = m_wanted[turn];
        }
    }

    template <class Rounder>
    HWY_INLINE void round(const Step& step, const Rounder& rounder)
    {
        const size_t size = m_size;
        const Floats* shifted = &m_values[step.group * size];
        Ints* codes = &m_codes[step.group * size];
        const float* compensation = step.compensations.data();
        Floats* wanted = m_wanted.data();
        for (size_t turn = 0; turn < size; ++turn) {
            const size_t place = step.order[turn];
            const Floats decoded = rounder.decoded(wanted[turn]);
            codes[place] = rounder.code(wanted[turn]);
            m_errors[turn] = bounded(decoded - m_originals[turn]);
            const Floats miss = bounded(decoded - shifted[place]);
            for (size_t later = turn + 1; later < size; ++later)
                wanted[later] = hn::MulAdd(floats(*compensation++), miss, wanted[later]);
        }
        addMapped(step.carries.data(), m_errors.data(), size, m_carry.data(), m_schedule.directions);
    }

    /// As round(), where the schedule keeps runs of this many together and in their own order.
    template <size_t Run, class Rounder>
    HWY_INLINE void roundRuns(const Step& step, const Rounder& rounder)
    {
        const size_t size = m_size;
        const float* compensation = step.compensations.data();
        Floats* wanted = m_wanted.data();
        for (size_t first = 0; first < size; first += Run) {
            const size_t column = step.group * size + step.order[first];
            const Floats* shifted = &m_values[column];
            // Within the run nothing is rounded yet, so each weight is taken to land where it is wanted.
            const float* inner = compensation;
            for (size_t turn = first; turn < first + Run; inner += size - ++turn) {
                const Floats move = bounded(wanted[turn] - shifted[turn - first]);
                for (size_t later = turn + 1; later < first + Run; ++later)
                    wanted[later] = hn::MulAdd(floats(inner[later - turn - 1]), move, wanted[later]);
            }
            std::array<Floats, Run> decoded;
            rounder.round({wanted + first, &m_weights[column], &m_codes[column], decoded.data()});
            for (size_t turn = first; turn < first + Run; compensation += size - ++turn) {
                m_errors[turn] = bounded(decoded[turn - first] - m_originals[turn]);
                const Floats miss = bounded(decoded[turn - first] - shifted[turn - first]);
                for (size_t later = first + Run; later < size; ++later)
                    wanted[later] = hn::MulAdd(floats(compensation[later - turn - 1]), miss, wanted[later]);
            }
        }
        addMapped(step.carries.data(), m_errors.data(), size, m_carry.data(), m_schedule.directions);
    }

private:
    /// Of the row's largest weight. A long shift widens its group's scale, whose errors ask for longer shifts still.
    static constexpr float kLongestShift = 0.3F;

    /// So that a weight far beyond any scale overflows no sum.
    static HWY_INLINE Floats bounded(Floats error) { return clampTo(error, -0x1p24F, 0x1p24F); }

    const EncodeBatch& m_batch;
    const FeedbackSchedule& m_schedule;
    size_t m_size;
    size_t m_columns;
    LaneArray<Floats> m_values;
    LaneArray<Floats> m_weights;
    LaneArray<Ints> m_codes;
    LaneArray<Floats> m_carry;
    LaneArray<Floats> m_longestShift;
    // One group, in the order of rounding.
    LaneArray<Floats> m_originals;
    LaneArray<Floats> m_wanted;
    LaneArray<Floats> m_errors;
};

/// What a block's groups share is chosen from the weights as they are, and each group's scale once they have moved.
template <class Scheme>
HWY_NOINLINE void encodeWithFeedback(const EncodeBatch& batch)
{
    const size_t groupWeights = Scheme::groupWeights(batch.block.weights);
    const size_t groupsPerBlock = batch.block.weights / groupWeights;
    size_t runWeights = 1;
    if constexpr (RoundsRuns<Scheme>)
        runWeights = Scheme::kRunWeights;
    const FeedbackSchedule& schedule = batch.feedback->schedule(groupWeights, runWeights);
    const size_t blocks = schedule.costs.size() / batch.block.weights;
    const size_t rows = batch.blocks / blocks;
    const size_t mostSets = divideUp(std::min(rows, FeedbackSchedule::kRowsAtOnce), kLanes);
    std::vector<LaneRows> sets;
    sets.reserve(mostSets);
    while (sets.size() < mostSets)
        sets.emplace_back(batch, schedule, groupWeights);
    const LaneArray<Scheme> schemes(std::max<size_t>(mostSets, 1) * blocks);
    LanePacker packer(batch.block.bytes);
    for (size_t first = 0; first < rows; first += mostSets * kLanes) {
        const size_t count = std::min(mostSets, divideUp(rows - first, kLanes));
        for (size_t set = 0; set < count; ++set) {
            sets[set].load(first + set * kLanes, rows);
            for (size_t block = 0; block < blocks; ++block)
                (new (&schemes[set * blocks + block]) Scheme)->prepare(sets[set].block(block));
        }
        for (const LaneRows::Step& step : schedule.steps) {
            const size_t block = step.group / groupsPerBlock;
            for (size_t set = 0; set < count; ++set) {
                Scheme& scheme = schemes[set * blocks + block];
                sets[set].shift(step);
                const auto rounder = scheme.chooseScale(sets[set].block(block), step.group % groupsPerBlock);
                if constexpr (RoundsRuns<Scheme>)
                    sets[set].roundRuns<Scheme::kRunWeights>(step, rounder);
                else
                    sets[set].round(step, rounder);
            }
        }
        for (size_t at = 0; at < count * blocks; ++at) {
            const size_t row = first + at / blocks * kLanes;
            packer.clear();
            schemes[at].pack(sets[at / blocks].codesOf(at % blocks), packer);
            packer.store(std::min(kLanes, rows - row), batch.out + (row * blocks + at % blocks) * batch.block.bytes,
                         blocks * batch.block.bytes);
        }
    }
}

template <class Scheme>
void encodeInLanes(const EncodeBatch& batch)
{
    if (batch.feedback)
        encodeWithFeedback<Scheme>(batch);
    else
        encodeEachBlock(batch, encodeBlock<Scheme>);
}

} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
