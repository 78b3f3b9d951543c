#include "actions/measure_for_fit.h"

namespace tierscope {
namespace {

/// The baseline, the head and the roles of one transformer block.
constexpr size_t kLeastRuns = 8;
/// A plan that what was learnt since improves by less than this has settled.
constexpr double kLeastGain = 0.02;

size_t runsWithin(const Importance& calibration, const Workload& workload)
{
    if (workload.kind == Workload::Kind::Images || workload.kind == Workload::Kind::Audio)
        return calibration.chunks() / workload.mostSamples;
    // Each run would take all the questions or arrays.
    if (workload.kind != Workload::Kind::Text)
        return 1;
    const bool readsPassages = calibration.tokens() < calibration.chunks() * workload.length.context / 2;
    return readsPassages ? calibration.chunks() / std::max<size_t>(workload.passages.size(), 1)
                         : calibration.tokens() / (workload.length.chunks * workload.length.context);
}

} // namespace

DamageModelPtr measureForFit(const FitInputs& inputs, RunChoice run, Baseline baseline,
                             const std::function<Fitted(const FitInputs&)>& fit, const Task& task)
{
    const Model& model = *inputs.model;
    WorkloadRequest& data = run.workload;
    data.calibrated = calibrationLengthOf(data);
    data.context = data.chunks = data.tokens = std::nullopt;
    const size_t runs = runsWithin(*inputs.plan.options.importance, loadWorkload(data, Purpose::Sensitivity));
    if (runs < kLeastRuns)
        return nullptr;
    FitInputs tried = inputs;
    tried.figures = figuresFor(inputs, task.part(0, 0.2));
    std::optional<Plan> before;
    const auto hasSettled = [&](const Sensitivities& found) {
        tried.damage = std::make_shared<DamageModel>(model, found);
        const Fitted now = fit(tried);
        const std::optional<Plan> earlier = std::exchange(before, now.plan);
        return earlier
            && std::abs(tried.damage->damageOf(model, *earlier, tried.figures) - now.damage) <= kLeastGain * now.damage;
    };
    return std::make_shared<DamageModel>(model,
                                         findSensitivities(inputs.model, run,
                                                           {false, baseline, inputs.plan.options, {}, runs, hasSettled},
                                                           task.part(0.2, 1)));
}

} // namespace tierscope
