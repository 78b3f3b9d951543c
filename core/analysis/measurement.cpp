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
    measurement.exact = exact;
    return measurement;
}

const float* roundTrip(const Codec& codec, const float* values, Extents2D extents, const Guidance& guidance,
                       Workspace& workspace)
{
    const Planes planes = planesIn(workspace.encoded, codec, extents);
    float* decoded = workspace.decoded.reserve(extents.weights());
    codec.encode(values, extents, guidance, planes);
    codec.decode(planes, extents, guidance.tensorScale, decoded);
    return decoded;
}

ExactPass::ExactPass(const Tensor& tensor, std::vector<CodecPtr> codecs)
    : m_codecs(std::move(codecs))
    , m_isSlow(std::ranges::any_of(m_codecs, [](const CodecPtr& codec) { return codec->traits().isSlow; }))
    , m_tiles(tilesOf(tensor, m_isSlow))
    , m_sums(m_codecs.size())
{
}

void ExactPass::advance(const Subject& subject, const Task& task, std::span<Workspace> workspaces)
{
    const size_t workPerThread = m_isSlow ? 100'000 : 40'000'000;
    const size_t workPerTile = m_tiles.front().rows * subject.tensor.extents.columns * m_codecs.size();
    const size_t count = std::min(m_tiles.size() - m_next, task.threads * divideUp(workPerThread, workPerTile));
    // With too few tiles to go round, the threads share out the codecs as well.
    const size_t shares =
        std::min(m_codecs.size(), count % task.threads == 0 || count > 8 * task.threads ? 1 : task.threads);
    std::vector<ErrorSums> sums(count * m_codecs.size());
    parallelFor(task, count * shares, [&](size_t job, size_t worker) {
        const size_t slot = job / shares;
        const Tile& tile = m_tiles[m_next + slot];
        const std::span<const float> importance = subject.options.importanceRow(subject.index, tile.expert);
        workspaces[worker].reader.forEachPiece(subject.tensor, tile, [&](const Piece& piece) {
            task.throwIfCancelled();
            for (size_t index = job % shares; index < m_codecs.size(); index += shares) {
                const Codec& codec = *m_codecs[index];
                const Guidance guidance{codec.tensorScale(subject.statistics), importance};
                const float* decoded = roundTrip(codec, piece.values, piece.extents, guidance, workspaces[worker]);
                sums[slot * m_codecs.size() + index].add(
                    compareValues(piece.values, decoded, piece.extents.weights(), importance));
            }
        });
    });
    for (size_t index = 0; index < sums.size(); ++index)
        m_sums[index % m_codecs.size()].add(sums[index]);
    m_next += count;
}

Measurement ExactPass::result(const Subject& subject, size_t codec) const
{
    return Measurement::of(m_sums[codec], subject.statistics, subject.isWeighted(), true);
}

} // namespace tierscope
