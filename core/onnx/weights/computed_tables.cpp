#include "onnx/weights/computed_tables.h"

#include "onnx/weights/stored_views.h"

#include <cmath>
#include <set>

namespace tierscope::onnx {
namespace {

constexpr size_t kRunRows = 8;
constexpr size_t kMostRunColumns = 4096;
constexpr uint64_t kRowRuns = 5;
/// Nothing learnt is this large, and a mask often is.
constexpr float kLeastMaskValue = 1e9F;

using RowRun = std::vector<std::vector<float>>;

/// Every sine, cosine, ramp and decay obeys x[p - 1] + x[p + 1] = c x[p], whatever its frequency and height.
bool columnsAreWaves(const RowRun& rows)
{
    size_t waves = 0;
    double allMisfit = 0;
    double allChange = 0;
    for (size_t column = 0; column < rows.front().size(); ++column) {
        double own = 0;
        double shared = 0;
        double around = 0;
        for (size_t row = 1; row + 1 < rows.size(); ++row) {
            const double value = rows[row][column];
            const double neighbours = static_cast<double>(rows[row - 1][column]) + rows[row + 1][column];
            own += value * value;
            shared += value * neighbours;
            around += neighbours * neighbours;
            allChange += std::pow(value - rows[row - 1][column], 2);
        }
        const double misfit = around - (own > 0 ? shared * shared / own : 0);
        allMisfit += misfit;
        // Loose enough for a table that was once rounded to bf16.
        waves += misfit <= 1e-3 * own ? 1 : 0;
    }
    // The unused rows of an embedding are all alike, which is no wave.
    return 10 * waves >= 9 * rows.front().size() && allChange > 100 * std::abs(allMisfit);
}

/// Each value depends only on the distance between its row and its column, as in causal masks and ALiBi.
bool slidesAlongDiagonal(const RowRun& rows)
{
    for (size_t row = 1; row < rows.size(); ++row) {
        if (!std::equal(rows[row].begin() + 1, rows[row].end(), rows[row - 1].begin()))
            return false;
    }
    return rows.front().size() >= kRunRows && rows.front() != rows.back();
}

/// Of the matrix as it is stored, or as it would be if it were turned.
RowRun runOfRows(const Storage& storage, Extents2D stored, bool isTurned, uint64_t fifth)
{
    const size_t count = isTurned ? stored.columns : stored.rows;
    const size_t first = (count - kRunRows) * fifth / 5;
    RowRun rows(kRunRows, std::vector<float>(std::min<size_t>(isTurned ? stored.rows : stored.columns, 256)));
    for (size_t row = 0; !isTurned && row < kRunRows; ++row)
        readStoredValues(storage, (first + row) * stored.columns, rows[row].size(), rows[row].data());
    for (size_t column = 0; isTurned && column < rows.front().size(); ++column) {
        std::array<float, kRunRows> values{};
        readStoredValues(storage, column * stored.columns + first, kRunRows, values.data());
        for (size_t row = 0; row < kRunRows; ++row)
            rows[row][column] = values[row];
    }
    return rows;
}

} // namespace

/// The figures rule out nearly every learnt weight before any more is read.
bool isFilterBank(const Tensor& weight, const Statistics& seen)
{
    constexpr uint64_t mostWeights = uint64_t{1} << 25;
    const auto outer = std::ranges::find_if(weight.shape, [](uint64_t size) { return size > 1; });
    if (outer == weight.shape.end() || weight.weights() > mostWeights || seen.peak == 0)
        return false;
    const Extents2D stored{*outer, weight.weights() / *outer};
    if (std::min(stored.rows, stored.columns) < kRunRows)
        return false;
    if (4 * seen.zeros > 3 * seen.count) {
        std::vector<float> values(std::min<uint64_t>(weight.weights(), 1 << 17));
        readStoredValues(weight.storage, 0, values.size(), values.data());
        return std::ranges::min(values) == 0 && std::ranges::max(values) > 0;
    }
    // A wave under any usual window peaks at less than this many times its root mean square.
    constexpr double mostCrest = 3.2;
    if (seen.peak > mostCrest * std::sqrt(seen.sumSquares / static_cast<double>(seen.count)))
        return false;
    return std::ranges::any_of(std::array{false, true}, [&](bool isTurned) {
        return columnsAreWaves(runOfRows(weight.storage, stored, isTurned, 1))
            && columnsAreWaves(runOfRows(weight.storage, stored, isTurned, 4));
    });
}

std::optional<Role> computedTableRole(const Tensor& table)
{
    const auto outer = std::ranges::find_if(table.shape, [](uint64_t size) { return size > 1; });
    if (outer == table.shape.end())
        return std::nullopt;
    const uint64_t rowCount = *outer;
    const uint64_t rowLength = table.weights() / rowCount;
    RowRun rows(std::min(kRunRows, rowCount), std::vector<float>(std::min(kMostRunColumns, rowLength)));
    std::set<float> distinct;
    bool hasMaskValue = false;
    for (uint64_t run = 1; run <= kRowRuns; ++run) {
        uint64_t row = (rowCount - rows.size()) * run / (kRowRuns + 2);
        for (std::vector<float>& values : rows) {
            readStoredValues(table.storage, row++ * rowLength, values.size(), values.data());
            for (const float value : values) {
                hasMaskValue |= value <= -kLeastMaskValue;
                if (distinct.size() < 3 && !std::isnan(value))
                    distinct.insert(value);
            }
        }
        if (rows.size() == kRunRows && columnsAreWaves(rows))
            return Role::Positions;
        if (rows.size() == kRunRows && slidesAlongDiagonal(rows))
            return Role::Other;
    }
    return hasMaskValue || (distinct.size() == 2 && distinct.contains(0)) ? std::optional(Role::Other) : std::nullopt;
}

} // namespace tierscope::onnx
