#include "analysis/estimate.h"

namespace tierscope {
namespace {

constexpr size_t kSampleWeights = 65536;
constexpr size_t kMostRuns = 4096;
constexpr size_t kSlowShare = 4;

/// Priority sampling: a run larger than the first priority left out was certain to be drawn, and stands for itself.
/// The others share the rest of the tensor's size equally.
std::vector<double> factorsOf(const Survey& survey, size_t count)
{
    const double bar = count < survey.runs.size() ? survey.runs[count].priority : 0;
    const std::span drawn(survey.runs.data(), count);
    double rest = survey.totalSize;
    double uncertain = 0;
    for (const SampledRun& run : drawn) {
        rest -= run.size >= bar ? run.size : 0;
        uncertain += run.size >= bar ? 0 : 1;
    }
    // Beside a huge outlier the rest is lost in rounding, and the bar is the better figure for each share.
    const double share = rest > survey.totalSize * 1e-9 ? rest / std::max(uncertain, 1.0) : bar;
    std::vector<double> factors;
    for (const SampledRun& run : drawn)
        factors.push_back(run.size >= bar ? 1 : share / run.size);
    return factors;
}

} // namespace

size_t runsToKeep(const Tensor& tensor)
{
    return std::min(kSampleWeights / std::min(tensor.extents.columns, kRunWeights), kMostRuns) + 1;
}

bool isCheapToMeasure(const Tensor& tensor, const Codec& codec)
{
    return tensor.weights() <= (codec.traits().isSlow ? kSampleWeights / kSlowShare : kSampleWeights * 3 / 2);
}

Sample::Sample(const Subject& subject, const Survey& survey, bool forSlowCodecs)
    : m_statistics(subject.statistics)
    , m_isWeighted(subject.isWeighted())
    , m_weightsInZeroRuns(static_cast<double>(survey.weightsInZeroRuns))
{
    const size_t wanted = (runsToKeep(subject.tensor) - 1) / (forSlowCodecs ? kSlowShare : 1);
    const std::vector<double> factors = factorsOf(survey, std::min(wanted, survey.runs.size()));
    for (size_t index = 0; index < factors.size(); ++index) {
        const SampledRun& run = survey.runs[index];
        Batch& batch = m_batches[run.values.size()];
        batch.values.insert(batch.values.end(), run.values.begin(), run.values.end());
        batch.rowPeaks.push_back(run.rowPeak);
        batch.factors.push_back(factors[index]);
        if (m_isWeighted) {
            const auto row = subject.options.importanceRow(subject.index, run.row / subject.tensor.rowsPerExpert());
            std::ranges::copy(row.subspan(run.column, run.values.size()), std::back_inserter(batch.importance));
        }
    }
}

Measurement Sample::estimate(const Codec& codec, Workspace& workspace) const
{
    ErrorSums sums;
    double weightsStoodFor = 0;
    for (const auto& [length, batch] : m_batches) {
        const Guidance guidance{codec.tensorScale(m_statistics), batch.importance, batch.rowPeaks};
        const float* decoded = roundTrip(codec, batch.values.data(), {batch.factors.size(), length}, guidance, workspace);
        for (size_t run = 0; run < batch.factors.size(); ++run) {
            const size_t start = run * length;
            const auto importance = m_isWeighted ? guidance.importance.subspan(start, length) : std::span<const float>();
            sums.add(compareValues(&batch.values[start], decoded + start, length, importance), batch.factors[run]);
            weightsStoodFor += batch.factors[run] * static_cast<double>(length);
        }
    }
    const double otherWeights = static_cast<double>(m_statistics.count) - m_weightsInZeroRuns;
    sums.zeros = m_weightsInZeroRuns + (weightsStoodFor > 0 ? sums.zeros / weightsStoodFor * otherWeights : 0);
    return Measurement::of(sums, m_statistics, m_isWeighted, false);
}

} // namespace tierscope
