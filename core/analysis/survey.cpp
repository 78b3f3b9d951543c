#include "analysis/survey.h"

#include "base/bytes.h"
#include "tiers/row_math.h"

namespace tierscope {
namespace {

bool outranks(const SampledRun& left, const SampledRun& right)
{
    return std::tie(left.priority, left.row, left.column) > std::tie(right.priority, right.row, right.column);
}

/// The runs of highest priority that one thread has seen, as a heap with the lowest on top.
class Reservoir {
public:
    explicit Reservoir(size_t capacity)
        : m_capacity(capacity)
    {
    }

    double bar() const { return m_runs.size() < m_capacity ? 0 : m_runs.front().priority; }
    std::vector<SampledRun>& runs() { return m_runs; }

    void add(SampledRun run, std::span<const float> values)
    {
        if (m_runs.size() == m_capacity) {
            std::ranges::pop_heap(m_runs, outranks);
            run.values = std::move(m_runs.back().values);
            m_runs.pop_back();
        }
        run.values.assign(values.begin(), values.end());
        m_runs.push_back(std::move(run));
        std::ranges::push_heap(m_runs, outranks);
    }

private:
    size_t m_capacity;
    std::vector<SampledRun> m_runs;
};

void surveyPiece(const Piece& piece, Workspace& workspace, Reservoir* reservoir, Survey& totals)
{
    const size_t columns = piece.extents.columns;
    const size_t runsPerRow = divideUp(columns, kRunWeights);
    double* sizes = workspace.runSizes.reserve(runsPerRow);
    for (size_t index = 0; index < piece.extents.rows; ++index) {
        const float* values = piece.values + index * columns;
        const size_t row = piece.firstRow + index;
        const float rowPeak = surveyRow(values, columns, totals.statistics, sizes);
        for (size_t run = 0; reservoir && run < runsPerRow; ++run) {
            const size_t column = run * kRunWeights;
            const size_t length = std::min(kRunWeights, columns - column);
            const double lot = lotOf(row * runsPerRow + run);
            // Where a row shares one scale, its peak sets the error of every run in it.
            const double size =
                sizes[run] + double{rowPeak} * rowPeak * static_cast<double>(length) / (2 * kRunWeights);
            totals.totalSize += size;
            if (size == 0)
                totals.weightsInZeroRows += length;
            else if (size / lot > reservoir->bar())
                reservoir->add({row, column, size, size / lot, rowPeak}, {values + column, length});
        }
    }
}

} // namespace

double lotOf(uint64_t seed)
{
    uint64_t bits = (seed + 1) * 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return static_cast<double>(((bits ^ bits >> 31) >> 11) + 1) * 0x1p-53;
}

Survey surveyPieces(std::span<const Piece> pieces, size_t runCount, uint64_t weights)
{
    Survey survey;
    Workspace workspace;
    Reservoir reservoir(runCount);
    for (const Piece& piece : pieces)
        surveyPiece(piece, workspace, runCount > 0 ? &reservoir : nullptr, survey);
    survey.runs = std::move(reservoir.runs());
    std::ranges::sort(survey.runs, outranks);
    Statistics& statistics = survey.statistics;
    survey.scale = static_cast<double>(weights) / static_cast<double>(statistics.count);
    for (uint64_t* count : {&statistics.zeros, &survey.weightsInZeroRows})
        *count = static_cast<uint64_t>(static_cast<double>(*count) * survey.scale);
    statistics.count = weights;
    statistics.sumAbs *= survey.scale;
    statistics.sumSquares *= survey.scale;
    statistics.isRough = true;
    return survey;
}

Survey surveyTensor(const Tensor& tensor, size_t runCount, const Task& task, std::span<Workspace> workspaces)
{
    const std::vector<Tile> tiles = tilesOf(tensor);
    std::vector<Survey> perTile(tiles.size());
    std::vector<Reservoir> reservoirs(task.threads, Reservoir(runCount));
    parallelFor(task, tiles.size(), [&](size_t index, size_t worker) {
        Survey totals;
        workspaces[worker].reader.forEachPiece(tensor, tiles[index], [&](const Piece& piece) {
            surveyPiece(piece, workspaces[worker], runCount > 0 ? &reservoirs[worker] : nullptr, totals);
        });
        perTile[index] = totals;
    });

    Survey survey;
    for (const Survey& part : perTile) {
        survey.statistics += part.statistics;
        survey.totalSize += part.totalSize;
        survey.weightsInZeroRows += part.weightsInZeroRows;
    }
    for (Reservoir& reservoir : reservoirs)
        std::ranges::move(reservoir.runs(), std::back_inserter(survey.runs));
    std::ranges::sort(survey.runs, outranks);
    survey.runs.resize(std::min(survey.runs.size(), runCount));
    return survey;
}

} // namespace tierscope
