#include "document/trade_off_view.h"

#include "base/text.h"
#include "common/widgets.h"

namespace tierscope::ui {
namespace {

constexpr size_t kFrontierPoints = 160;
constexpr size_t kAdvisedMoves = 3;

/// NaN for a plan that the figures do not hold for. The compute type hardly changes an error.
double predictedFor(const FitInputs& inputs, const Plan& plan)
{
    PlanOptions options = plan.options;
    options.compute = inputs.plan.options.compute;
    return options == inputs.plan.options ? inputs.damage->damageOf(*inputs.model, plan, inputs.figures) : NAN;
}

/// Empty unless the pins raise the damage by a quarter at the plan's size.
std::vector<Fitter::Point> frontierWithoutPins(const FitInputs& inputs, const std::vector<Fitter::Point>& pinned)
{
    const Model& model = *inputs.model;
    Plan plan = inputs.plan;
    for (Assignment& assignment : plan.tensors)
        assignment.pinned = false;
    if (plan == inputs.plan || pinned.empty() || !hasFiguresToFit(model, plan, inputs.allowed, inputs.figures))
        return {};
    std::vector<Fitter::Point> free =
        Fitter(model, plan, inputs.figures, *inputs.damage, inputs.allowed, inputs.gauge).frontier(kFrontierPoints);
    const auto after =
        std::ranges::upper_bound(pinned, inputs.gauge.sizeOf(model, inputs.plan), {}, &Fitter::Point::bytes);
    const Fitter::Point& here = after == pinned.begin() ? *after : *std::prev(after);
    const auto other = std::ranges::upper_bound(free, here.bytes, {}, &Fitter::Point::bytes);
    return other != free.begin() && here.damage > 1.25 * std::prev(other)->damage ? free : std::vector<Fitter::Point>();
}

/// Scores and predictions may be of different figures, so the plans that have both give the scale.
std::vector<TradeOff::Measured> measuredOf(const std::vector<TradeOff::Mark>& marks)
{
    double logs = 0;
    double count = 0;
    for (const TradeOff::Mark& mark : marks) {
        const double ratio =
            mark.score && mark.kind != TradeOff::Mark::Kind::Other ? mark.point.damage / mark.score->damage : 0;
        logs += std::isnormal(ratio) ? std::log(ratio) : 0;
        count += std::isnormal(ratio) ? 1 : 0;
    }
    std::vector<TradeOff::Measured> measured;
    for (const TradeOff::Mark& mark : marks) {
        if (mark.score && mark.score->damage > 0 && (count > 0 || mark.score->metric == "KL divergence"))
            measured.push_back({mark.name,
                                {mark.point.bytes, mark.score->damage * std::exp(logs / std::max(count, 1.0))},
                                qs(formatFigure(mark.score->damage) + ' ' + mark.score->metric)});
    }
    return measured;
}

} // namespace

TradeOff::View marksOf(const FitInputs& inputs, const std::vector<TradeOff::Mark>& given, const Task& task)
{
    using Kind = TradeOff::Mark::Kind;
    const Model& model = *inputs.model;
    TradeOff::View view;
    const auto add = [&](TradeOff::Mark mark) {
        task.throwIfCancelled();
        mark.point.damage = predictedFor(inputs, mark.plan);
        if (mark.kind != Kind::Other || inputs.gauge.kind != SizeGauge::Kind::Download)
            mark.point.bytes = inputs.gauge.sizeOf(model, mark.plan);
        view.marks.push_back(std::move(mark));
    };
    for (const Preset& preset : model.target().presets()) {
        Plan plan{.options = inputs.plan.options, .placement = inputs.plan.placement};
        applyPreset(model, preset, plan);
        add({Kind::Preset, qs(preset.name), {}, std::move(plan)});
    }
    for (TradeOff::Mark mark : given) {
        if (mark.kind == Kind::Other)
            mark.plan.options.importance = inputs.plan.options.importance;
        add(std::move(mark));
    }
    view.measured = measuredOf(view.marks);
    // A preset in the comparison has its ring already.
    std::erase_if(view.marks, [&](const TradeOff::Mark& mark) {
        return !(mark.point.damage >= 0) || (mark.kind == Kind::Snapshot && mark.name == qs(mark.plan.preset));
    });
    view.advice = adviseOn(model, inputs.plan, inputs.figures, *inputs.damage, inputs.allowed, kAdvisedMoves);
    return view;
}

void addCurves(const FitInputs& inputs, TradeOff::View& view, const Task& task)
{
    view.frontier = Fitter(*inputs.model, inputs.plan, inputs.figures, *inputs.damage, inputs.allowed, inputs.gauge)
                        .frontier(kFrontierPoints);
    task.throwIfCancelled();
    view.unpinned = frontierWithoutPins(inputs, view.frontier);
}

} // namespace tierscope::ui
