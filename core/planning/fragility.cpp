#include "planning/fragility.h"

#include "analysis/detail.h"
#include "base/text.h"

#include <fmt/format.h>

namespace tierscope {

namespace {

// From these on, a feature is worth naming. A normal distribution has a kurtosis of 3, and a peak of about 5
// deviations.
constexpr double kMassiveInput = 20;
constexpr double kOutlierColumn = 4;
constexpr double kHeavyKurtosis = 6;
constexpr double kOutlierDeviations = 30;

struct Peak {
    size_t place = 0;
    /// Over the median.
    double times = 0;
};

Peak peakOf(std::span<const float> values)
{
    if (values.empty())
        return {};
    const auto largest = std::ranges::max_element(values);
    std::vector<float> sorted(values.begin(), values.end());
    const auto middle = sorted.begin() + std::ssize(sorted) / 2;
    std::ranges::nth_element(sorted, middle);
    return {static_cast<size_t>(largest - values.begin()), *middle > 0 ? *largest / *middle : 0};
}

class Explainer {
public:
    Explainer(const Model& model, const PlanOptions& options, const ModelFigures& figures, const Task& task)
        : m_model(model)
        , m_options(options)
        , m_figures(figures)
        , m_task(task)
        , m_isHeadTied(hasTiedHead(model) && std::ranges::count(model.source().outline().outputs, "logits") > 0)
    {
        for (const Tensor& tensor : model.tensors())
            m_lastLayer = std::max(m_lastLayer, model.source().isDraft(tensor) ? 0 : tensor.layer);
    }

    /// `times` is its damage for a given error, over the median tensor's. `errorTimes` is the same for its relative
    /// error.
    std::string whyFragile(size_t index, double times, double errorTimes, bool isMeasured) const
    {
        std::string place = placeOfFragile(m_model.tensors()[index]);
        if (place.empty() && times >= 1.5)
            place = isMeasured
                ? fmt::format("the output was measured to be {:.2g}× as sensitive to it as to most tensors", times)
                : fmt::format("models are {:.2g}× as sensitive to error in its role ({}) as in most", times,
                              roleName(m_model.tensors()[index].role));
        std::string values = featureOf(index);
        if (values.empty() && (place.empty() || errorTimes >= 1.1))
            values = errorTimes >= 1.1 ? fmt::format("its error is {:.0f}% above the median", 100 * (errorTimes - 1))
                                       : "it has no outliers, and is only a little worse than most";
        return sentenceOf(place, values.empty() || place.empty() ? values : ", and " + values);
    }

    std::string whyCheap(size_t index, const Measurement& measurement) const
    {
        const std::string values = featureOf(index);
        const double kept = measurement.uncancelledMse / measurement.mse;
        const std::string rest = kept < 0.25
            ? fmt::format(", and {:.0f}% of its error cancels in the layer's output", std::min(100 * (1 - kept), 99.0))
            : values.empty() ? ", and it has no outliers"
                             : ", although " + values;
        return sentenceOf(placeOfCheap(m_model.tensors()[index]), rest);
    }

private:
    static std::string sentenceOf(const std::string& start, const std::string& end)
    {
        std::string sentence = start + end + '.';
        sentence.front() = static_cast<char>(std::toupper(sentence.front()));
        return sentence;
    }

    std::string placeOfFragile(const Tensor& tensor) const
    {
        if (tensor.role == Role::Embedding && m_isHeadTied)
            return "it is a tied head, so its error goes straight into the logits";
        if (tensor.role == Role::OutputHead)
            return "it is the output head, so its error goes straight into the logits";
        if (tensor.role == Role::Embedding || tensor.role == Role::Positions)
            return "every layer builds on the rows that it gives";
        if (covers(Role::AllMlp, tensor.role) && m_lastLayer >= 2 && tensor.layer == m_lastLayer)
            return "no layer follows to absorb the last MLP's error";
        if (covers(Role::AllMlp, tensor.role) && m_lastLayer >= 2 && tensor.layer == 0)
            return "every later layer builds on the first MLP";
        return {};
    }

    static std::string placeOfCheap(const Tensor& tensor)
    {
        if (tensor.role == Role::AttentionQuery || tensor.role == Role::AttentionKey)
            return "it only steers attention, where the softmax hides small errors";
        if (isRouted(tensor.role))
            return "a token passes through only a few of its experts";
        if (tensor.role == Role::Embedding || tensor.role == Role::Positions)
            return "it is large, and a token looks up only one of its rows";
        return fmt::format("its {} weights are many for the damage that its role ({}) does",
                           formatCount(tensor.weights()), roleName(tensor.role));
    }

    /// What stands out most in its inputs or its weights, as a clause, or nothing.
    std::string featureOf(size_t index) const
    {
        if (const Peak input = peakOf(m_options.importanceRow(index, 0)); std::sqrt(input.times) >= kMassiveInput)
            return fmt::format("input {} is massive, at {:.0f}× the usual size", input.place, std::sqrt(input.times));
        const Tensor& tensor = m_model.tensors()[index];
        const Statistics statistics = m_figures[index]->statistics.value_or(Statistics());
        const uint64_t most = m_model.source().isRemote() ? 100'000 : 1'000'000;
        const Detail detail = examine({tensor, index, nullptr, {}, statistics, {0, 0, tensor.extents}, most}, m_task);
        if (const Peak column = peakOf(detail.columnSizes);
            column.times >= kOutlierColumn && detail.count >= 32 * tensor.extents.columns)
            return fmt::format("column {} is an outlier, at {:.0f}× the usual size", column.place, column.times);
        if (detail.kurtosis >= kHeavyKurtosis)
            return fmt::format("its weights have heavy tails (kurtosis {:.0f})", detail.kurtosis);
        if (const double deviations = statistics.peak / detail.deviation;
            std::isfinite(deviations) && deviations >= kOutlierDeviations)
            return fmt::format("its largest weight is {:.0f} deviations out", deviations);
        return {};
    }

    const Model& m_model;
    const PlanOptions& m_options;
    const ModelFigures& m_figures;
    const Task& m_task;
    bool m_isHeadTied;
    int m_lastLayer = 0;
};

double sensitivityIn(const Finding& finding)
{
    return finding.damageShare / squaredErrorOf(finding.measurement);
}

} // namespace

std::vector<Finding> findingsOf(const Model& model, const PlanOptions& options, const ModelFigures& figures,
                                const DamageModel& damage, const Tier& tier, Ranking ranking, const Task& task)
{
    std::vector<Finding> all;
    double totalDamage = 0;
    double totalWeights = 0;
    for (const size_t index : readingOrder(model.tensors())) {
        const Tensor& tensor = model.tensors()[index];
        const Cell* cell =
            figures[index] && tensor.isAdjustable() ? &figures[index]->cells[model.indexOf(tier)] : nullptr;
        const double harm = cell && cell->measurement ? damage.damageOf(index, tier, *cell->measurement) : 0;
        if (!cell || !cell->measurement || !std::isnormal(harm))
            continue;
        all.push_back({index, *cell->measurement, harm, static_cast<double>(tensor.weights())});
        totalDamage += harm;
        totalWeights += all.back().weightShare;
    }
    if (all.empty())
        return all;
    for (Finding& finding : all) {
        finding.damageShare /= totalDamage;
        finding.weightShare /= totalWeights;
    }
    const auto medianOf = [&](auto figure) {
        std::vector<double> values;
        std::ranges::transform(all, std::back_inserter(values), figure);
        std::ranges::sort(values);
        return values[values.size() / 2];
    };
    const bool isMeasured = damage.measured() != nullptr;
    // The priors multiply the plain relative error, and a measurement the weighted one.
    const auto sensitivity = [&](const Finding& finding) {
        return isMeasured ? sensitivityIn(finding) : damage.priorOf(finding.tensor).perSquaredRelativeError;
    };
    const double usualSensitivity = medianOf(sensitivity);
    const double usualError = medianOf([](const Finding& finding) { return finding.measurement.relativeError; });
    std::ranges::stable_sort(all, {}, [&](const Finding& finding) {
        return ranking == Ranking::Fragile ? -finding.damageShare : finding.damageShare / finding.weightShare;
    });
    all.resize(std::min(all.size(), kFindings));

    const Explainer explainer(model, options, figures, task);
    for (Finding& finding : all)
        finding.reason = ranking == Ranking::Cheap
            ? explainer.whyCheap(finding.tensor, finding.measurement)
            : explainer.whyFragile(finding.tensor, sensitivity(finding) / usualSensitivity,
                                   finding.measurement.relativeError / usualError, isMeasured);
    return all;
}

} // namespace tierscope
