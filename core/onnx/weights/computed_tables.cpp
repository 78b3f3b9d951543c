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

} // namespace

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
