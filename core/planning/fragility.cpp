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
            m_lastLayer = std::max(m_lastLayer, model.source().shapesOutputs(tensor) ? tensor.layer : 0);
    }

    /// `times` is its damage for a given error, over the median tensor's. `errorTimes` is the same for its relative
    /// error.
    std::string whyFragile(size_t index, double times, double errorTimes, bool isMeasured) const
    {
        std::string place = placeOfFragile(m_model.tensors()[index]);
        if (place.empty() && times >= 1.5)
            place = isMeasured
                ? fmt::format("it measured {:.2g}× as sensitive as most tensors", times)
                : fmt::format("{} are {:.2g}× as sensitive as most", kindOf(m_model.tensors()[index]), times);
        std::string values = featureOf(index);
        if (values.empty() && errorTimes >= 1.1)
            values = fmt::format("its error is {:.0f}% above the median", 100 * (errorTimes - 1));
        if (place.empty())
            return sentenceOf(values.empty() ? "it is only a little worse than most, and has no outliers" : values);
        return sentenceOf(values.empty() ? place : values + ", and " + place);
    }

    std::string whyCheap(size_t index, const Measurement& measurement) const
    {
        const std::string place = placeOfCheap(m_model.tensors()[index]);
        if (const double kept = measurement.uncancelledMse / measurement.mse; kept < 0.25)
            return sentenceOf(fmt::format("{}, and {:.0f}% of its error cancels in its output", place,
                                          std::min(100 * (1 - kept), 99.0)));
        const std::string values = featureOf(index);
        return sentenceOf(values.empty() ? place + ", and this one has no outliers" : place + ", although " + values);
    }

private:
    static std::string sentenceOf(std::string clauses)
    {
        clauses.front() = static_cast<char>(std::toupper(clauses.front()));
        return clauses + '.';
    }

    static std::string kindOf(const Tensor& tensor)
    {
        const std::string_view role = roleName(tensor.role);
        return contains(role, "other") ? "tensors like it" : fmt::format("{} weights", role);
    }

    std::string placeOfFragile(const Tensor& tensor) const
    {
        if (tensor.role == Role::Embedding && m_isHeadTied)
            return "as a tied head it feeds the logits directly";
        if (tensor.role == Role::OutputHead)
            return "the output head feeds the logits directly";
        if (tensor.role == Role::Embedding || tensor.role == Role::Positions)
            return "it feeds every layer";
        if (covers(Role::AllMlp, tensor.role) && m_lastLayer >= 2 && tensor.layer == m_lastLayer)
            return "no layer follows the last MLP to absorb its error";
        if (covers(Role::AllMlp, tensor.role) && m_lastLayer >= 2 && tensor.layer == 0)
            return "the first MLP feeds every later layer";
        return {};
    }

    std::string placeOfCheap(const Tensor& tensor) const
    {
        if (tensor.role == Role::AttentionQuery || tensor.role == Role::AttentionKey)
            return "queries and keys only steer attention";
        if (isRouted(tensor.role))
            return "a token passes through only a few experts";
        if (tensor.role == Role::Embedding && !m_isHeadTied)
            return "a token reads only one row of an embedding";
        return kindOf(tensor) + " do little damage for their size";
    }

    /// What stands out most in its inputs or its weights, as a clause, or nothing.
    std::string featureOf(size_t index) const
    {
        if (const Peak input = peakOf(m_options.importanceRow(index, 0)); std::sqrt(input.times) >= kMassiveInput)
            return fmt::format("input {} is massive ({:.0f}× the median)", input.place, std::sqrt(input.times));
        const Tensor& tensor = m_model.tensors()[index];
        const Statistics statistics = m_figures[index]->statistics.value_or(Statistics());
        const uint64_t most = m_model.source().isRemote() ? 100'000 : 1'000'000;
        const Detail detail = examine({tensor, index, nullptr, {}, statistics, {0, 0, tensor.extents}, most}, m_task);
        if (const Peak column = peakOf(detail.columnSizes);
            column.times >= kOutlierColumn && detail.count >= 32 * tensor.extents.columns)
            return fmt::format("column {} is an outlier ({:.0f}× the median)", column.place, column.times);
        if (detail.kurtosis >= kHeavyKurtosis)
            return fmt::format("it has heavy tails (kurtosis {:.0f})", detail.kurtosis);
        if (const double deviations = statistics.peak / detail.deviation;
            std::isfinite(deviations) && deviations >= kOutlierDeviations)
            return fmt::format("its largest weight is a {:.0f}σ outlier", deviations);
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
        const Cell* cell = figures[index] && tensor.isAdjustable() && !tensor.isInProjector
            ? &figures[index]->cells[model.indexOf(tier)]
            : nullptr;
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
        const Prior& prior = damage.priorOf(finding.tensor);
        return isMeasured
            ? sensitivityIn(finding)
            : prior.perSquaredRelativeError * (options.hasFeedback(finding.tensor) ? prior.factorWithFeedback : 1);
    };
    const double usualSensitivity = medianOf(sensitivity);
    const double usualError = medianOf([](const Finding& finding) { return finding.measurement.relativeError; });
    // There is no saving in a tier that the tensor cannot take.
    const auto isUnable = [&](const Finding& finding) {
        return !figures[finding.tensor]->cells[model.indexOf(tier)].offer.isAvailable();
    };
    if (ranking == Ranking::Cheap && !std::ranges::all_of(all, isUnable))
        std::erase_if(all, isUnable);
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
