#include "actions/fit_mix.h"

#include <utility>

namespace tierscope {
namespace {

Tiers tiersToFit(const Model& model, const Tiers& allowed)
{
    return allowed.empty() ? mainstreamTiers(model) : allowed;
}

ModelFigures measureFor(const FitInputs& inputs, const Tiers& tiers, const Task& task)
{
    Analysis analysis(inputs.model, Caching::Fits);
    return measureModel(*inputs.model, analysis, inputs.plan, tiers, task);
}

ModelFigures figuresFor(const FitInputs& inputs, const Task& task)
{
    return hasFiguresToFit(*inputs.model, inputs.plan, inputs.allowed, inputs.figures)
        ? inputs.figures
        : measureFor(inputs, tiersToFit(*inputs.model, inputs.allowed), task);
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
    const ModelFigures figures = figuresFor(inputs, task);
    const Fitter fitter(model, inputs.plan, figures, *inputs.damage, inputs.allowed, inputs.gauge);
    Fitted fitted{fitter.fit(budget), fitter.skips()};
    fitted.damage = inputs.damage->damageOf(model, fitted.plan, figures);
    return fitted;
}

/// What is in scarce memory is a part of the download. So where both bind, that part fills the memory, and the rest
/// fills what is left of the download.
Fitted fitMix(FitInputs inputs, uint64_t download, const SizeGauge& memory, uint64_t memoryBudget, const Task& task)
{
    const Model& model = *inputs.model;
    inputs.figures = figuresFor(inputs, task);
    Fitted fitted = fitMix(inputs, download, task);
    if (memory.sizeOf(model, fitted.plan) <= memoryBudget)
        return fitted;
    const std::vector<Assignment> start = inputs.plan.tensors;
    const SizeGauge files = std::exchange(inputs.gauge, memory);
    inputs.plan = fitMix(inputs, memoryBudget, task).plan;
    inputs.gauge = files;
    for (size_t index = 0; index < start.size(); ++index)
        inputs.plan.tensors[index].pinned |= model.target().isOnScarceSide(index, memory.placement);
    fitted = fitMix(inputs, download, task);
    for (size_t index = 0; index < start.size(); ++index)
        fitted.plan.tensors[index].pinned = start[index].pinned;
    return fitted;
}

double predictDamage(const FitInputs& inputs, const Task& task)
{
    return inputs.damage->damageOf(*inputs.model, inputs.plan, measureFor(inputs, {}, task));
}

} // namespace tierscope
