#include "eval/calibration/sketch.h"

#include "base/hash.h"
#include "model/importance_contents.h"
#include "tiers/matrix_product.h"
#include "tiers/row_math.h"

#include <algorithm>
#include <cmath>

namespace tierscope {
namespace {

/// Of each bucket's own square. It keeps the rounding in a singular matrix from being taken for a direction.
constexpr double kRidge = 1e-4;

/// R⁻¹, where RᵀR is the symmetric matrix and R is upper triangular. Only the upper triangle is read.
std::vector<float> inverseRootOf(std::vector<double> matrix, size_t size)
{
    std::vector<double> floors(size);
    for (size_t at = 0; at < size; ++at)
        floors[at] = kRidge * std::max(matrix[at * size + at], 0.0);
    // Elimination turns the identity into R⁻ᵀ as it turns the matrix into R.
    std::vector<double> lower(size * size);
    std::vector<float> inverse(size * size);
    for (size_t step = 0; step < size; ++step) {
        double* row = &matrix[step * size];
        double* done = &lower[step * size];
        done[step] = 1;
        // A bucket that adds nothing to those before it is left out.
        if (!(row[step] > floors[step]) || floors[step] == 0)
            continue;
        const double pivot = row[step] + floors[step];
        for (size_t later = step + 1; later < size; ++later) {
            const double share = row[later] / pivot;
            for (size_t column = later; column < size; ++column)
                matrix[later * size + column] -= share * row[column];
            for (size_t column = 0; column <= step; ++column)
                lower[later * size + column] -= share * done[column];
        }
        for (size_t column = 0; column <= step; ++column)
            inverse[column * size + step] = static_cast<float>(done[column] / std::sqrt(pivot));
    }
    return inverse;
}

void addRoundingErrors(const float* values, size_t count, size_t block, float* sums)
{
    // Adding this and taking it away again rounds to a whole number, in a loop that compilers vectorise.
    constexpr float rounder = 0x1.8p23F;
    for (size_t first = 0; first < count; first += block) {
        const size_t end = std::min(first + block, count);
        const float step = std::max(largestMagnitude(values + first, end - first) / 127, 1e-30F);
        const float inverse = 1 / step;
        for (size_t at = first; at < end; ++at) {
            const float error = ((values[at] * inverse + rounder) - rounder) * step - values[at];
            sums[at] += error * error;
        }
    }
}

} // namespace

Sketch::Sketch(size_t columns, size_t directions)
    : m_directions(directions)
    , m_squares(columns)
    , m_roundingErrors(directions > 0 ? kInputBlocks.size() * columns : 0)
    , m_weights(directions > 0 ? columns : 0)
    , m_products(columns * directions)
{
}

void Sketch::chooseWeights(Rows rows)
{
    std::vector<double> sizes(columns());
    for (const float* row : rows) {
        for (size_t column = 0; column < columns(); ++column)
            sizes[column] += double{row[column]} * row[column] / static_cast<double>(rows.size());
    }
    std::vector<double> live = sizes;
    std::erase_if(live, [](double size) { return size < 1e-30; });
    std::ranges::sort(live);
    // The fewer the rows, the less their sizes say.
    const double floor = live.empty() ? 1 : live[live.size() / 2] * (0.1 + 8 / static_cast<double>(rows.size()));
    for (uint64_t column = 0; column < columns(); ++column) {
        const double sign = hashBytes(&column, sizeof column) % 2 == 0 ? 1 : -1;
        m_weights[column] = static_cast<float>(sign / std::sqrt(sizes[column] + floor));
    }
}

std::vector<float> Sketch::fold(Rows rows)
{
    if (m_tokens == 0 && m_directions > 0 && !rows.empty())
        chooseWeights(rows);
    m_tokens += static_cast<double>(rows.size());
    std::vector<float> folded(rows.size() * m_directions);
    for (size_t row = 0; row < rows.size(); ++row) {
        for (size_t kind = 0; kind * columns() < m_roundingErrors.size(); ++kind)
            addRoundingErrors(rows[row], columns(), kInputBlocks[kind], &m_roundingErrors[kind * columns()]);
        float* buckets = folded.data() + row * m_directions;
        for (size_t first = 0; first < m_weights.size(); first += m_directions) {
            const float* values = rows[row] + first;
            const float* weights = &m_weights[first];
            const size_t count = std::min(m_directions, columns() - first);
            for (size_t at = 0; at < count; ++at)
                buckets[at] += values[at] * weights[at];
        }
    }
    return folded;
}

void Sketch::add(Rows rows, const std::vector<float>& folded, size_t band)
{
    constexpr size_t rowsAtOnce = 128;
    const size_t first = band * kBandColumns;
    const size_t count = std::min(kBandColumns, columns() - first);
    std::vector<float> packed(rowsAtOnce * count);
    double* squares = &m_squares[first];
    for (size_t start = 0; start < rows.size(); start += rowsAtOnce) {
        const size_t steps = std::min(rowsAtOnce, rows.size() - start);
        for (size_t step = 0; step < steps; ++step) {
            const float* values = rows[start + step] + first;
            std::copy_n(values, count, &packed[step * count]);
            for (size_t at = 0; at < count; ++at)
                squares[at] += double{values[at]} * values[at];
        }
        if (m_directions > 0)
            addProduct({count, steps, m_directions, packed.data(), 1, count, &folded[start * m_directions],
                        &m_products[first * m_directions]});
    }
}

std::vector<float> Sketch::factors() const
{
    const size_t size = m_directions;
    std::vector<double> core(size * size);
    for (size_t column = 0; column < columns(); ++column) {
        for (size_t at = 0; at < size; ++at)
            core[column % size * size + at] += double{m_weights[column]} * m_products[column * size + at];
    }
    const std::vector<float> inverse = inverseRootOf(std::move(core), size);
    std::vector<float> factors(m_products.size());
    addProduct({columns(), size, size, m_products.data(), size, 1, inverse.data(), factors.data()});
    for (size_t column = 0; column < columns(); ++column) {
        const double scale = m_squares[column] > 0 ? 1 / std::sqrt(m_squares[column]) : 0;
        for (float& factor : std::span(&factors[column * size], size))
            factor = std::isfinite(factor) ? static_cast<float>(std::clamp(factor * scale, -1.0, 1.0)) : 0;
    }
    return factors;
}

} // namespace tierscope
