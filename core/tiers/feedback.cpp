// With V = D^-½ U, let M = (I + Σ vᵢvᵢᵀ)⁻¹ over the weights that come after a group. They will cancel all they can,
// which leaves the group the cost eᵀDe + (s + Uᵀe)ᵀ M (s + Uᵀe). So its own covariance is A = D^½ (I + V M Vᵀ) D^½, and
// its best move is e = -A⁻¹ U M s. Going from the last group to the first, each takes (VM)ᵀ (I + V M Vᵀ)⁻¹ (VM) from M.
#include "tiers/feedback.h"

#include "base/bytes.h"
#include "tiers/matrix_product.h"
#include "tiers/row_math.h"

#include <cmath>
#include <numeric>

namespace tierscope {
namespace {

using Matrix = std::vector<float>;

Matrix productOf(const Matrix& left, size_t rows, const Matrix& right, size_t columns)
{
    Matrix out(rows * columns);
    const size_t inner = left.size() / rows;
    addProduct({rows, inner, columns, left.data(), inner, 1, right.data(), out.data()});
    return out;
}

/// I + `square` as R C Rᵀ, where R is upper triangular with ones on its diagonal.
struct Triangle {
    Triangle(const Matrix& square, size_t count)
        : size(count)
        , upper(square.begin(), square.end())
        , pivots(count)
    {
        for (size_t column = size; column-- > 0;) {
            // It is at least 1 but for rounding.
            const double pivot = pivots[column] = std::max(1 + upper[column * size + column], 1.0);
            for (size_t row = 0; row < column; ++row) {
                const double share = upper[row * size + column] /= pivot;
                for (size_t other = 0; other <= row; ++other)
                    upper[row * size + other] -= share * pivot * upper[other * size + column];
            }
            for (size_t row = 0; row + 1 < column; ++row)
                upper[row * size + column - 1] = upper[(column - 1) * size + row];
        }
    }

    /// R⁻¹
    Matrix inverse() const
    {
        Matrix rows(size * size);
        std::vector<double> row(size);
        for (size_t first = 0; first < size; ++first) {
            std::ranges::fill(row, 0);
            row[first] = 1;
            for (size_t middle = first; middle < size; ++middle) {
                for (size_t column = middle + 1; column < size; ++column)
                    row[column] -= row[middle] * upper[middle * size + column];
                rows[first * size + middle] = static_cast<float>(row[middle]);
            }
        }
        return rows;
    }

    size_t size;
    std::vector<double> upper;
    std::vector<double> pivots;
};

class Scheduling {
public:
    Scheduling(const Covariance& covariance, size_t groupWeights, size_t runWeights)
        : m_covariance(covariance)
        , m_size(groupWeights)
        , m_run(runWeights)
        , m_width(covariance.directions)
        , m_meanSquares(roundUp(covariance.inputs(), groupWeights))
        , m_rest(m_width * m_width)
    {
        for (size_t input = 0; input < covariance.inputs(); ++input)
            m_meanSquares[input] = covariance.meanSquare(input);
        for (size_t direction = 0; direction < m_width; ++direction)
            m_rest[direction * m_width + direction] = 1;
    }

    FeedbackSchedule run()
    {
        FeedbackSchedule schedule{m_width, orderedSteps(), std::vector<float>(m_meanSquares.size())};
        for (size_t step = schedule.steps.size(); step-- > 0;)
            fill(schedule.steps[step], schedule.costs);
        return schedule;
    }

private:
    std::vector<FeedbackSchedule::Step> orderedSteps() const
    {
        std::vector<FeedbackSchedule::Step> steps(m_meanSquares.size() / m_size);
        std::vector<double> totals;
        for (FeedbackSchedule::Step& step : steps) {
            step.group = totals.size();
            const std::span own(&m_meanSquares[step.group * m_size], m_size);
            totals.push_back(std::accumulate(own.begin(), own.end(), 0.0));
            step.order.resize(m_size);
            std::iota(step.order.begin(), step.order.end(), uint16_t{0});
            std::ranges::stable_sort(step.order, std::greater(), [&](uint16_t place) {
                const auto run = own.subspan(place / m_run * m_run, m_run);
                return std::accumulate(run.begin(), run.end(), 0.0);
            });
        }
        std::ranges::stable_sort(steps, std::greater(), [&](const auto& step) { return totals[step.group]; });
        return steps;
    }

    static size_t inRuns(size_t output, size_t input, size_t inputs)
    {
        constexpr size_t run = FeedbackSchedule::kRun;
        return (output / run * inputs + input) * run + output % run;
    }

    void fill(FeedbackSchedule::Step& step, std::vector<float>& costs)
    {
        // Padding is left with no part in any direction, so nothing moves it.
        std::vector<float> roots(m_size, 1);
        Matrix scaled(m_size * m_width);
        step.carries.resize(scaled.size());
        for (size_t turn = 0; turn < m_size; ++turn) {
            const size_t input = step.group * m_size + step.order[turn];
            if (input >= m_covariance.inputs())
                continue;
            roots[turn] = std::sqrt(m_covariance.diagonal[input]);
            for (size_t direction = 0; direction < m_width; ++direction) {
                const float factor = m_covariance.factors[input * m_width + direction];
                scaled[turn * m_width + direction] = factor / roots[turn];
                step.carries[inRuns(direction, turn, m_size)] = factor;
            }
        }
        const Matrix crossTerms = productOf(scaled, m_size, m_rest, m_width);
        Matrix turned(scaled.size());
        transposeFloats(scaled.data(), {m_size, m_width}, turned.data(), m_size);
        const Triangle triangle(productOf(crossTerms, m_size, turned, m_size), m_size);

        const Matrix inverse = triangle.inverse();
        const Matrix whitened = productOf(inverse, m_size, crossTerms, m_width);
        Matrix weighted(whitened.size());
        for (size_t turn = 0; turn < m_size; ++turn) {
            const auto factor = static_cast<float>(-1 / triangle.pivots[turn]);
            for (size_t at = turn * m_width; at < (turn + 1) * m_width; ++at)
                weighted[at] = whitened[at] * factor;
        }
        addProduct({m_width, m_size, m_width, whitened.data(), 1, m_width, weighted.data(), m_rest.data()});
        Matrix moves(whitened.size());
        addProduct({m_size, m_size, m_width, inverse.data(), 1, m_size, weighted.data(), moves.data()});

        step.shifts.resize(moves.size());
        for (size_t turn = 0; turn < m_size; ++turn) {
            for (size_t direction = 0; direction < m_width; ++direction)
                step.shifts[inRuns(turn, direction, m_width)] = moves[turn * m_width + direction] / roots[turn];
            for (size_t later = turn + 1; later < m_size; ++later)
                step.compensations.push_back(-static_cast<float>(triangle.upper[turn * m_size + later]) * roots[turn]
                                             / roots[later]);
            // The later weights of its own run cannot compensate for it.
            double cost = triangle.pivots[turn];
            for (size_t later = turn + 1; later % m_run != 0; ++later)
                cost += triangle.pivots[later] * std::pow(triangle.upper[turn * m_size + later], 2);
            if (const size_t input = step.group * m_size + step.order[turn]; input < m_covariance.inputs())
                costs[input] = static_cast<float>(cost) * m_covariance.diagonal[input];
        }
    }

    const Covariance& m_covariance;
    size_t m_size;
    size_t m_run;
    size_t m_width;
    std::vector<float> m_meanSquares;
    /// M
    Matrix m_rest;
};

} // namespace

float Covariance::meanSquare(size_t input) const
{
    const float* row = factors.data() + input * directions;
    return std::inner_product(row, row + directions, row, diagonal[input]);
}

double Covariance::energyOf(const float* values, size_t rows) const
{
    Matrix along(rows * directions);
    addProduct({rows, inputs(), directions, values, inputs(), 1, factors.data(), along.data()});
    double energy = compareValues(values, values, rows * inputs(), diagonal).weightedSignal;
    for (const double part : along)
        energy += part * part;
    return energy * scale;
}

const FeedbackSchedule& Feedback::schedule(size_t groupWeights, size_t runWeights) const
{
    std::unique_lock lock(m_mutex);
    Slot& slot = m_slots[{groupWeights, runWeights}];
    lock.unlock();
    std::call_once(slot.made, [&] { slot.schedule = Scheduling(m_covariance, groupWeights, runWeights).run(); });
    return slot.schedule;
}

size_t Feedback::bytes() const
{
    const std::scoped_lock lock(m_mutex);
    return (1 + 2 * std::max<size_t>(m_slots.size(), 1)) * m_covariance.factors.size() * sizeof(float);
}

} // namespace tierscope
