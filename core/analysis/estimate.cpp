#include "analysis/estimate.h"

namespace tierscope {
namespace {

constexpr size_t kSampleWeights = 65536;
constexpr size_t kMostRuns = 4096;
constexpr size_t kGridSampleWeights = 16384;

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

/// A handful of weights that meet such inputs can hold nearly all of the weighted error, and a small sample misses
/// them.
bool hasMassiveInputs(size_t tensor, const PlanOptions& options)
{
    constexpr float mostUsualSquares = 1e4;
    return options.isWeighted(tensor)
        && std::ranges::max(options.importanceRow(tensor, 0))
        > mostUsualSquares * options.importance->usualSquare(tensor);
}

} // namespace

size_t runsToKeep(const Tensor& tensor)
{
    const size_t weights = std::clamp<uint64_t>(tensor.weights() / 12, kSampleWeights, 2 * kSampleWeights);
    return std::min(weights / std::min(tensor.extents.columns, kRunWeights), kMostRuns) + 1;
}

bool isCheapToMeasure(const Tensor& tensor, const Codec& codec)
{
    return tensor.weights() <= (codec.traits().isGrid ? kGridSampleWeights : 2 * kSampleWeights);
}

Sample::Sample(const Tensor& tensor, size_t index, const PlanOptions& options, const Survey& survey, bool forGridCodecs)
    : m_statistics(survey.statistics)
    , m_isWeighted(options.isWeighted(index))
    , m_weightsInZeroRows(static_cast<double>(survey.weightsInZeroRows))
{
    const size_t wanted =
        forGridCodecs && !hasMassiveInputs(index, options) ? kGridSampleWeights / kRunWeights : runsToKeep(tensor) - 1;
    const std::vector<double> factors = factorsOf(survey, std::min(wanted, survey.runs.size()));
    for (size_t drawn = 0; drawn < factors.size(); ++drawn) {
        const SampledRun& run = survey.runs[drawn];
        Batch& batch = m_batches[run.values.size()];
        batch.runs.length = run.values.size();
        batch.runs.values.insert(batch.runs.values.end(), run.values.begin(), run.values.end());
        batch.runs.rowPeaks.push_back(run.rowPeak);
        batch.factors.push_back(factors[drawn] * survey.scale);
        if (m_isWeighted) {
            const auto row = options.importanceRow(index, run.row / tensor.rowsPerExpert());
            std::ranges::copy(row.subspan(run.column, run.values.size()), std::back_inserter(batch.runs.importance));
        }
    }
}

ErrorSums Sample::estimate(const TensorEncoder& encoder, Workspace& workspace) const
{
    ErrorSums sums;
    double weightsStoodFor = 0;
    for (const auto& [length, batch] : m_batches) {
        const float* decoded = encoder.roundTrip(batch.runs, workspace);
        for (size_t run = 0; run < batch.factors.size(); ++run) {
            const size_t start = run * length;
            const auto importance =
                m_isWeighted ? std::span(batch.runs.importance).subspan(start, length) : std::span<const float>();
            sums.add(compareValues(&batch.runs.values[start], decoded + start, length, importance), batch.factors[run]);
            weightsStoodFor += batch.factors[run] * static_cast<double>(length);
        }
    }
    const double otherWeights = static_cast<double>(m_statistics.count) - m_weightsInZeroRows;
    sums.zeros = m_weightsInZeroRows + (weightsStoodFor > 0 ? sums.zeros / weightsStoodFor * otherWeights : 0);
    return sums;
}

} // namespace tierscope
