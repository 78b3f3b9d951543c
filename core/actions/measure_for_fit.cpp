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

/// With more than a stray tensor or two.
bool reachesFewBits(const Model& model, const Plan& plan)
{
    uint64_t weights = 0;
    for (size_t index = 0; index < plan.tensors.size(); ++index) {
        if (const Tier* tier = plan.tensors[index].tier; tier && tier->nominalBits() < kFewBits)
            weights += model.tensors()[index].weights();
    }
    return weights > model.source().mainWeights() / 20;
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
    const bool probesFewBits = reachesFewBits(model, fit(tried).plan);
    std::optional<Plan> before;
    const auto hasSettled = [&](const Sensitivities& found) {
        tried.damage = std::make_shared<DamageModel>(model, found);
        const Fitted now = fit(tried);
        const std::optional<Plan> earlier = std::exchange(before, now.plan);
        return earlier
            && std::abs(tried.damage->damageOf(model, *earlier, tried.figures) - now.damage) <= kLeastGain * now.damage;
    };
    const MeasureOptions options{false, baseline, inputs.plan.options, {}, runs, hasSettled, probesFewBits};
    return std::make_shared<DamageModel>(model, findSensitivities(inputs.model, run, options, task.part(0.2, 1)));
}

} // namespace tierscope
