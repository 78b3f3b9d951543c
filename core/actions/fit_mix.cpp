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

/// As few layers' experts go to the host as let the GPU hold the rest at the usual preset's size.
Placement placementFor(const FitInputs& inputs, const Placement& asked, uint64_t budget)
{
    // A smaller budget is a share of some GPU, and not the whole of one.
    constexpr uint64_t smallestGpu = 2'000'000'000;
    const Model& model = *inputs.model;
    SizeGauge gauge{SizeGauge::Kind::Memory, asked.asAsked()};
    Placement& placement = gauge.placement;
    if (placement.fitSetsHeadroom && budget >= smallestGpu)
        placement.headroom = kUsualHeadroom;
    int lastRouted = -1;
    for (const Tensor& tensor : model.tensors())
        lastRouted = isRouted(tensor.role) && model.source().shapesOutputs(tensor) ? std::max(lastRouted, tensor.layer)
                                                                                   : lastRouted;
    if (!placement.fitSetsExperts || lastRouted < 0)
        return placement;
    Plan usual = inputs.plan;
    applyPreset(model, presetNamed(model, model.target().traits().defaultPreset), usual);
    for (size_t index = 0; index < usual.tensors.size(); ++index)
        usual.tensors[index] = inputs.plan.tensors[index].pinned ? inputs.plan.tensors[index] : usual.tensors[index];
    while (placement.cpuExperts < kAllLayers && gauge.sizeOf(model, usual) > budget)
        placement.cpuExperts = placement.cpuExperts < lastRouted ? placement.cpuExperts + 1 : kAllLayers;
    return placement;
}

void prepareForMemory(FitInputs& inputs, SizeGauge& memory, uint64_t budget)
{
    PlanOptions& options = inputs.plan.options;
    if (inputs.model->target().traits().takesPlacement) {
        inputs.plan.placement = memory.placement = placementFor(inputs, memory.placement, budget);
    } else if (options.activations == Activations::Automatic) {
        // That would expand weights at load, for speed.
        options.activations =
            options.activationsInForce() == Activations::Float ? Activations::Packed : Activations::EightBit;
        inputs.figures.clear();
    }
}

Fitted fitWith(const FitInputs& inputs, uint64_t budget, const Task& task)
{
    const Model& model = *inputs.model;
    const ModelFigures figures = figuresFor(inputs, task);
    const Fitter fitter(model, inputs.plan, figures, *inputs.damage, inputs.allowed, inputs.gauge);
    Fitted fitted{fitter.fit(budget), fitter.skips()};
    fitted.damage = inputs.damage->damageOf(model, fitted.plan, figures);
    return fitted;
}

} // namespace

ModelFigures figuresFor(const FitInputs& inputs, const Task& task)
{
    return hasFiguresToFit(*inputs.model, inputs.plan, inputs.allowed, inputs.figures)
        ? inputs.figures
        : measureFor(inputs, tiersToFit(*inputs.model, inputs.allowed), task);
}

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

Fitted fitWithinLoss(const FitInputs& inputs, double loss, const Task& task)
{
    const Model& model = *inputs.model;
    const ModelFigures figures = figuresFor(inputs, task);
    // Naming the tiers lets integer layers become floats.
    for (const Tiers& allowed : {inputs.allowed, tiersToFit(model, inputs.allowed)}) {
        const Fitter fitter(model, inputs.plan, figures, *inputs.damage, allowed, inputs.gauge);
        if (const std::optional<Plan> plan = fitter.fitWithin(loss))
            return {*plan, fitter.skips(), inputs.damage->damageOf(model, *plan, figures)};
    }
    FitInputs roomy = inputs;
    roomy.figures = figures;
    roomy.allowed = tiersToFit(model, inputs.allowed);
    return fitWith(roomy, UINT64_MAX / 2, task);
}

Fitted fitMix(FitInputs inputs, uint64_t budget, const Task& task)
{
    if (inputs.gauge.kind == SizeGauge::Kind::Memory)
        prepareForMemory(inputs, inputs.gauge, budget);
    return fitWith(inputs, budget, task);
}

/// What is in scarce memory is a part of the download. So where both bind, that part fills the memory, and the rest
/// fills what is left of the download.
Fitted fitMix(FitInputs inputs, uint64_t download, SizeGauge memory, uint64_t memoryBudget, const Task& task)
{
    const Model& model = *inputs.model;
    prepareForMemory(inputs, memory, memoryBudget);
    inputs.figures = figuresFor(inputs, task);
    Fitted fitted = fitWith(inputs, download, task);
    if (memory.sizeOf(model, fitted.plan) <= memoryBudget)
        return fitted;
    const std::vector<Assignment> start = inputs.plan.tensors;
    const SizeGauge files = std::exchange(inputs.gauge, memory);
    inputs.plan = fitWith(inputs, memoryBudget, task).plan;
    inputs.gauge = files;
    for (size_t index = 0; index < start.size(); ++index)
        inputs.plan.tensors[index].pinned |= model.target().isOnScarceSide(index, memory.placement);
    fitted = fitWith(inputs, download, task);
    for (size_t index = 0; index < start.size(); ++index)
        fitted.plan.tensors[index].pinned = start[index].pinned;
    return fitted;
}

double predictDamage(const FitInputs& inputs, const Task& task)
{
    return inputs.damage->damageOf(*inputs.model, inputs.plan, measureFor(inputs, {}, task));
}

} // namespace tierscope
