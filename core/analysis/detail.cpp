#include "analysis/detail.h"

#include "base/bytes.h"
#include "base/error.h"

namespace tierscope {
namespace {

constexpr size_t kMostMapCells = 512;
constexpr size_t kBands = 32;
constexpr size_t kBlockWeights = 16;

std::vector<Tile> tilesFor(const DetailRequest& request)
{
    const Tensor& tensor = request.tensor;
    const size_t first = request.region.firstRow;
    const size_t rows = request.region.extents.rows;
    const size_t perExpert = tensor.rowsPerExpert();
    const size_t affordable = std::max<size_t>(request.mostWeights / tensor.extents.columns, 1);
    std::vector<Tile> tiles;
    if (rows > affordable) {
        const size_t bands = std::min(kBands, affordable);
        for (size_t band = 0; band < bands; ++band) {
            const size_t row = first + band * rows / bands;
            tiles.push_back({row, std::min(affordable / bands, perExpert - row % perExpert), row / perExpert});
        }
        return tiles;
    }
    for (const Tile& tile : tilesOf(tensor)) {
        const size_t start = std::max(tile.firstRow, first);
        if (const size_t end = std::min(tile.firstRow + tile.rows, first + rows); start < end)
            tiles.push_back({start, end - start, tile.expert});
    }
    return tiles;
}

/// One thread's share of a Detail.
struct Partial {
    Detail detail;
    std::array<double, 4> powers{};
    std::vector<double> columnSums;
    std::vector<double> columnSquares;
    Buffer<float> finite;
};

class Examiner {
public:
    Examiner(const DetailRequest& request, const Task& task)
        : m_request(request)
        , m_task(task)
        , m_columns(request.tensor.extents.columns)
        , m_tiles(tilesFor(request))
        , m_workspaces(task.threads)
        , m_partials(task.threads)
    {
    }

    Detail run()
    {
        const Statistics statistics = m_request.statistics ? *m_request.statistics : surveyTiles();
        const Region& region = m_request.region;
        m_blank.reach = statistics.sumAbs > 0
            ? std::min(statistics.peak, m_request.mostReach * statistics.sumAbs / static_cast<double>(statistics.count))
            : 1;
        if (m_request.codec)
            m_blank.tensorScale =
                m_encoder.emplace(m_request.index, m_request.codec, m_request.options, statistics).tensorScale();
        m_blank.lowest = HUGE_VAL;
        m_blank.highest = -HUGE_VAL;
        m_blank.map = {region,
                       {std::min(region.extents.rows, kMostMapCells), std::min(region.extents.columns, kMostMapCells)}};
        m_blank.map.weights.assign(m_blank.map.cells.weights(), 0);
        m_blank.map.errors = m_blank.map.weights;
        m_rowErrors.assign(m_request.tensor.extents.rows, NAN);
        forEachPiece([this](const Piece& piece, size_t worker) { addPiece(piece, worker); });
        return merge();
    }

private:
    template <typename Visit>
    void forEachPiece(Visit visit)
    {
        parallelFor(m_task, m_tiles.size(), [&](size_t index, size_t worker) {
            Tile tile = m_tiles[index];
            tile.access = m_request.tensor.weights() > m_request.mostWeights ? Access::Sampled : Access::Streamed;
            m_workspaces[worker].reader.forEachPiece(m_request.tensor, tile,
                                                     [&](const Piece& piece) { visit(piece, worker); });
        });
    }

    Statistics surveyTiles()
    {
        std::vector<Statistics> parts(m_task.threads);
        forEachPiece([&](const Piece& piece, size_t worker) {
            double* sizes = m_workspaces[worker].runSizes.reserve(divideUp(piece.extents.weights(), kRunWeights));
            surveyRow(piece.values, piece.extents.weights(), parts[worker], sizes);
        });
        Statistics total;
        for (const Statistics& part : parts)
            total += part;
        return total;
    }

    void addPiece(const Piece& piece, size_t worker)
    {
        Partial& partial = m_partials[worker];
        if (partial.columnSums.empty()) {
            partial.detail = m_blank;
            partial.columnSums.resize(m_columns);
            partial.columnSquares.resize(m_columns);
        }
        const size_t count = piece.extents.weights();
        float* values = partial.finite.reserve(count);
        std::transform(piece.values, piece.values + count, values,
                       [](float value) { return std::isfinite(value) ? value : 0; });
        const float* decoded = m_encoder
            ? m_encoder->roundTrip({piece.firstRow, piece.extents, values, piece.expert}, m_workspaces[worker])
            : values;
        for (size_t row = 0; row < piece.extents.rows; ++row) {
            addRow(values + row * m_columns, decoded + row * m_columns, piece.firstRow + row, partial);
            addToMap(values + row * m_columns, decoded + row * m_columns, piece.firstRow + row, partial.detail.map);
        }
    }

    void addRow(const float* values, const float* decoded, size_t row, Partial& partial)
    {
        Detail& detail = partial.detail;
        const double perBin = Detail::kBins / (2 * detail.reach);
        const auto binOf = [perBin](double value) {
            return static_cast<size_t>(std::clamp(value * perBin + Detail::kBins / 2.0, 0.0, Detail::kBins - 1.0));
        };
        std::array<double, 4> powers{};
        double rowSum = 0;
        for (size_t column = 0; column < m_columns; ++column) {
            const double value = values[column];
            const double square = value * value;
            const double error = (value - decoded[column]) * (value - decoded[column]);
            powers = {powers[0] + value, powers[1] + square, powers[2] + square * value, powers[3] + square * square};
            rowSum += error;
            partial.columnSums[column] += error;
            partial.columnSquares[column] += square;
            ++detail.original[binOf(value)];
            ++detail.decoded[binOf(decoded[column])];
        }
        std::ranges::transform(powers, partial.powers, partial.powers.begin(), std::plus());
        const auto [lowest, highest] = std::ranges::minmax(std::span(values, m_columns));
        detail.lowest = std::min<double>(detail.lowest, lowest);
        detail.highest = std::max<double>(detail.highest, highest);
        detail.count += m_columns;
        detail.zeros += static_cast<uint64_t>(std::count(values, values + m_columns, 0.0F));
        detail.signs[0] +=
            static_cast<uint64_t>(std::count_if(decoded, decoded + m_columns, [](float value) { return value < 0; }));
        detail.signs[1] += static_cast<uint64_t>(std::count(decoded, decoded + m_columns, 0.0F));
        m_rowErrors[row] = static_cast<float>(rowSum / static_cast<double>(m_columns));

        const auto isBlank = [&](const float* start, size_t at) {
            return std::all_of(start + at, start + std::min(at + kBlockWeights, m_columns),
                               [](float value) { return value == 0; });
        };
        for (size_t at = 0; at < m_columns; at += kBlockWeights, ++detail.blocks)
            detail.underflowedBlocks += isBlank(decoded, at) && !isBlank(values, at) ? 1 : 0;
    }

    static size_t mapRowOf(const TensorMap& map, size_t row)
    {
        return (row - map.region.firstRow) * map.cells.rows / map.region.extents.rows;
    }

    static void addToMap(const float* values, const float* decoded, size_t row, TensorMap& map)
    {
        const size_t start = mapRowOf(map, row) * map.cells.columns;
        size_t column = map.region.firstColumn;
        for (size_t cell = 0; cell < map.cells.columns; ++cell) {
            float weight = map.weights[start + cell];
            float error = map.errors[start + cell];
            for (const size_t end =
                     map.region.firstColumn + divideUp((cell + 1) * map.region.extents.columns, map.cells.columns);
                 column < end; ++column) {
                weight = std::max(weight, std::abs(values[column]));
                error = std::max(error, std::abs(values[column] - decoded[column]));
            }
            map.weights[start + cell] = weight;
            map.errors[start + cell] = error;
        }
    }

    Detail merge()
    {
        Detail detail = m_blank;
        std::array<double, 4> powers{};
        std::vector<double> columnSums(m_columns);
        std::vector<double> columnSquares(m_columns);
        const auto fold = [](auto& into, const auto& from, auto combine) {
            std::ranges::transform(into, from, into.begin(), combine);
        };
        for (const Partial& partial : m_partials) {
            const Detail& part = partial.detail;
            if (part.count == 0)
                continue;
            detail.count += part.count;
            detail.zeros += part.zeros;
            detail.blocks += part.blocks;
            detail.underflowedBlocks += part.underflowedBlocks;
            detail.lowest = std::min(detail.lowest, part.lowest);
            detail.highest = std::max(detail.highest, part.highest);
            fold(detail.original, part.original, std::plus());
            fold(detail.decoded, part.decoded, std::plus());
            fold(detail.signs, part.signs, std::plus());
            fold(powers, partial.powers, std::plus());
            fold(columnSums, partial.columnSums, std::plus());
            fold(columnSquares, partial.columnSquares, std::plus());
            fold(detail.map.weights, part.map.weights, std::ranges::max);
            fold(detail.map.errors, part.map.errors, std::ranges::max);
        }
        const auto count = static_cast<double>(detail.count);
        detail.signs[2] = detail.count - detail.signs[0] - detail.signs[1];
        detail.isComplete = detail.count == m_request.region.extents.rows * m_columns;
        const double mean = detail.mean = powers[0] / count;
        const double variance = std::max(powers[1] / count - mean * mean, 0.0);
        const double fourth =
            (powers[3] - 4 * mean * powers[2] + 6 * mean * mean * powers[1]) / count - 3 * std::pow(mean, 4);
        detail.deviation = std::sqrt(variance);
        detail.kurtosis = variance > mean * mean * 1e-6 ? fourth / (variance * variance) : NAN;
        for (const double sum : columnSums)
            detail.columnErrors.push_back(static_cast<float>(sum * static_cast<double>(m_columns) / count));
        for (const double sum : columnSquares)
            detail.columnSizes.push_back(static_cast<float>(std::sqrt(sum * static_cast<double>(m_columns) / count)));
        addExpertErrors(detail);
        fillUnreadMapRows(detail.map);
        detail.rowErrors = std::move(m_rowErrors);
        return detail;
    }

    void addExpertErrors(Detail& detail) const
    {
        const size_t perExpert = m_request.tensor.rowsPerExpert();
        for (size_t start = 0; start < m_rowErrors.size(); start += perExpert) {
            double sum = 0;
            double read = 0;
            for (const float error : std::span(m_rowErrors).subspan(start, perExpert)) {
                sum += std::isnan(error) ? 0 : error;
                read += std::isnan(error) ? 0 : 1;
            }
            detail.expertErrors.push_back(read > 0 ? static_cast<float>(sum / read) : NAN);
        }
    }

    /// Between the bands that were read, each map row repeats the one above it.
    void fillUnreadMapRows(TensorMap& map) const
    {
        std::vector<bool> isRead(map.cells.rows);
        for (const Tile& tile : m_tiles) {
            for (size_t row = mapRowOf(map, tile.firstRow); row <= mapRowOf(map, tile.firstRow + tile.rows - 1); ++row)
                isRead[row] = true;
        }
        const size_t width = map.cells.columns;
        for (size_t row = 1; row < isRead.size(); ++row) {
            for (std::vector<float>* cells : {&map.weights, &map.errors}) {
                if (!isRead[row])
                    std::copy_n(&(*cells)[(row - 1) * width], width, &(*cells)[row * width]);
            }
        }
    }

    const DetailRequest& m_request;
    const Task& m_task;
    size_t m_columns;
    std::vector<Tile> m_tiles;
    std::vector<Workspace> m_workspaces;
    std::vector<Partial> m_partials;
    std::optional<TensorEncoder> m_encoder;
    Detail m_blank;
    std::vector<float> m_rowErrors;
};

} // namespace

Detail examine(const DetailRequest& request, const Task& task)
{
    const Region& region = request.region;
    if (region.firstRow + region.extents.rows > request.tensor.extents.rows
        || region.firstColumn + region.extents.columns > request.tensor.extents.columns)
        throw Error("The region to examine is not inside the tensor.");
    return Examiner(request, task).run();
}

std::vector<ExpertSample> sampleExperts(const DetailRequest& request, const Task& task)
{
    const Tensor& tensor = request.tensor;
    const size_t perExpert = tensor.rowsPerExpert();
    const size_t rows = std::clamp<size_t>(request.mostWeights / tensor.extents.columns, 1, perExpert);
    std::vector<ExpertSample> samples(tensor.experts);
    std::vector<Workspace> workspaces(task.threads);
    parallelFor(task, tensor.experts, [&](size_t expert, size_t worker) {
        Workspace& workspace = workspaces[worker];
        ExpertSample& sample = samples[expert];
        const Tile tile{expert * perExpert + (perExpert - rows) / 2, rows, expert, 1, Access::Sampled};
        workspace.reader.forEachPiece(tensor, tile, [&](const Piece& piece) {
            const size_t count = piece.extents.weights();
            surveyRow(piece.values, count, sample.statistics, workspace.runSizes.reserve(divideUp(count, kRunWeights)));
            if (request.codec && sample.statistics.nonFinite == 0)
                sample.errors.add(TensorEncoder(request.index, request.codec, request.options,
                                                request.statistics.value_or(sample.statistics))
                                      .plainErrorsOf(piece, workspace));
        });
    });
    return samples;
}

} // namespace tierscope
