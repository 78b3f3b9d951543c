#include "actions/fit_mix.h"

namespace tierscope {
namespace {

Tiers tiersToFit(const Model& model, const Tiers& allowed)
{
    return allowed.empty() ? mainstreamTiers(model) : allowed;
}

ModelFigures measureFor(const FitInputs& inputs, const Tiers& tiers, const Task& task)
{
    Analysis analysis(inputs.model, inputs.cache);
    return measureModel(*inputs.model, analysis, inputs.plan, tiers, task);
}

} // namespace

bool hasFiguresToFit(const Model& model, const Plan& plan, const Tiers& allowed, const ModelFigures& figures)
{
    if (figures.size() != model.tensors().size())
        return false;
    std::vector<size_t> columns;
    for (const Tier* tier : tiersToFit(model, allowed))
        columns.push_back(model.indexOf(*tier));
    for (size_t index = 0; index < figures.size(); ++index) {
        const Tensor& tensor = model.tensors()[index];
        if (!tensor.isAdjustable() || !tensor.isDecodable())
            continue;
        const auto isLacking = [&](size_t column) {
            const Cell& cell = figures[index]->cells[column];
            return cell.offer.codec && !cell.measurement;
        };
        if (!figures[index] || !figures[index]->statistics
            || (!plan.tensors[index].pinned && std::ranges::any_of(columns, isLacking)))
            return false;
    }
    return true;
}

Fitted fitMix(const FitInputs& inputs, uint64_t budget, const Task& task)
{
    const Model& model = *inputs.model;
    const ModelFigures figures = hasFiguresToFit(model, inputs.plan, inputs.allowed, inputs.figures)
        ? inputs.figures
        : measureFor(inputs, tiersToFit(model, inputs.allowed), task);
    const Fitter fitter(model, inputs.plan, figures, *inputs.damage, inputs.allowed, inputs.gauge);
    Fitted fitted{fitter.fit(budget), fitter.skips()};
    fitted.damage = inputs.damage->damageOf(model, fitted.plan, figures);
    return fitted;
}

double predictDamage(const FitInputs& inputs, const Task& task)
{
    return inputs.damage->damageOf(*inputs.model, inputs.plan, measureFor(inputs, {}, task));
}

} // namespace tierscope
