#include "analysis/measurement.h"

#include "base/bytes.h"

namespace tierscope {

Measurement Measurement::of(const ErrorSums& sums, const Statistics& statistics, bool weighted, bool exact)
{
    const auto relative = [](double error, double signal) { return error == 0 ? 0 : std::sqrt(error / signal); };
    const auto count = static_cast<double>(statistics.count);
    Measurement measurement{sums.squaredError / count, relative(sums.squaredError, statistics.sumSquares),
                            sums.largestError, sums.zeros / count};
    if (weighted)
        measurement.weightedError = sums.weightedSignal > 0 ? relative(sums.weightedError, sums.weightedSignal) : 0;
    if (sums.outputOfUnitNoise > 0) {
        measurement.outputError = sums.outputSignal > 0 ? relative(sums.outputError, sums.outputSignal) : 0;
        measurement.uncancelledError = sums.weightedSignal > 0 ? relative(sums.outputError, sums.weightedSignal) : 0;
        measurement.uncancelledMse = sums.outputError / sums.outputOfUnitNoise;
    }
    measurement.exact = exact && !statistics.isRough;
    measurement.isRough = statistics.isRough;
    return measurement;
}

ExactPass::ExactPass(const Tensor& tensor, size_t index, std::vector<CodecPtr> codecs, PlanOptions options,
                     const Statistics& statistics)
    : m_tensor(&tensor)
    , m_index(index)
    , m_codecs(std::move(codecs))
    , m_options(std::move(options))
    , m_statistics(statistics)
    , m_isGrid(std::ranges::any_of(m_codecs, [](const CodecPtr& codec) { return codec->traits().isGrid; }))
    , m_tiles(tilesOf(tensor, m_options.hasFeedback(index) ? TileSize::Tall : TileSize::Usual))
    , m_sums(m_codecs.size())
{
    for (const CodecPtr& codec : m_codecs)
        m_encoders.emplace_back(index, codec, m_options, statistics);
}

void ExactPass::advance(const Task& task, std::span<Workspace> workspaces)
{
    const size_t workPerThread = m_isGrid ? 2'000'000 : m_options.hasFeedback(m_index) ? 4'000'000 : 40'000'000;
    const size_t workPerTile = m_tiles.front().rows * m_tensor->extents.columns * m_codecs.size();
    const size_t count = std::min(m_tiles.size() - m_next, task.threads * divideUp(workPerThread, workPerTile));
    // With too few tiles to go round, the threads share out the codecs as well.
    const size_t shares =
        std::min(m_codecs.size(), count % task.threads == 0 || count > 8 * task.threads ? 1 : task.threads);
    std::vector<ErrorSums> sums(count * m_codecs.size());
    parallelFor(task, count * shares, [&](size_t job, size_t worker) {
        const size_t slot = job / shares;
        const Tile& tile = m_tiles[m_next + slot];
        workspaces[worker].reader.forEachPiece(*m_tensor, tile, [&](const Piece& piece) {
            const double outputSignal = m_encoders.front().outputSignalOf(piece);
            for (size_t index = job % shares; index < m_codecs.size(); index += shares) {
                task.throwIfCancelled();
                ErrorSums errors = m_encoders[index].errorsOf(piece, workspaces[worker]);
                errors.outputSignal = outputSignal;
                sums[slot * m_codecs.size() + index].add(errors);
            }
        });
    });
    for (size_t index = 0; index < sums.size(); ++index)
        m_sums[index % m_codecs.size()].add(sums[index]);
    m_next += count;
}

Measurement ExactPass::result(size_t codec) const
{
    return Measurement::of(m_sums[codec], m_statistics, m_options.isWeighted(m_index), true);
}

} // namespace tierscope
