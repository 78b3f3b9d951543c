#include "actions/fit_mix.h"

namespace tierscope {
namespace {

ModelFigures figuresFor(const FitInputs& inputs, const Tiers& tiers, const Task& task)
{
    if (!inputs.figures.empty())
        return inputs.figures;
    Analysis analysis(inputs.model, inputs.cache);
    return measureModel(*inputs.model, analysis, inputs.plan, tiers, task);
}

} // namespace

Fitted fitMix(const FitInputs& inputs, uint64_t budget, const Task& task)
{
    const Model& model = *inputs.model;
    const ModelFigures figures =
        figuresFor(inputs, inputs.allowed.empty() ? mainstreamTiers(model) : inputs.allowed, task);
    const Fitter fitter(model, inputs.plan, figures, *inputs.damage, inputs.allowed, inputs.gauge);
    Fitted fitted{fitter.fit(budget), fitter.skips()};
    fitted.damage = inputs.damage->damageOf(model, fitted.plan, figures);
    return fitted;
}

double predictDamage(const FitInputs& inputs, const Task& task)
{
    return inputs.damage->damageOf(*inputs.model, inputs.plan, figuresFor(inputs, {}, task));
}

} // namespace tierscope
