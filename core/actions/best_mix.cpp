#include "actions/best_mix.h"

#include "actions/open.h"
#include "base/text.h"

#include <numeric>

namespace tierscope {
namespace {

constexpr std::string_view kCalibrating = "Calibrating";
constexpr uint64_t kMostWeightsToScoreLong = 500'000'000;

bool needsCalibrating(const BestMixRequest& request)
{
    const WorkloadRequest& data = request.run.workload;
    return !request.fit.plan.options.isCalibrated() || !data.path.empty() || data.kind != Workload::Kind::Text;
}

/// As other tools would make it: with the calibration as an importance matrix, and no feedback.
std::optional<Candidate> presetNearest(const FitInputs& inputs, const Plan& mix)
{
    const Model& model = *inputs.model;
    const auto size = static_cast<double>(inputs.gauge.sizeOf(model, mix));
    std::optional<Candidate> nearest;
    double leastGap = INFINITY;
    for (const Preset& preset : model.target().presets()) {
        Plan plan{.options = {.blockSize = mix.options.blockSize}};
        applyPreset(model, preset, plan);
        const double gap = std::abs(std::log(static_cast<double>(inputs.gauge.sizeOf(model, plan)) / size));
        if (preset.base && std::exchange(leastGap, std::min(leastGap, gap)) > gap)
            nearest = {std::string(preset.name), nullptr, std::move(plan)};
    }
    if (const ImportancePtr& importance = mix.options.importance; nearest && importance)
        nearest->plan.options.importance = openImportance(importance->file()->location(), model);
    return nearest;
}

/// A failure is kept in the result.
void tryRunning(BestMix& result, const std::function<void()>& run)
{
    try {
        run();
    } catch (const Error& error) {
        result.whyNotRun = error.what();
        result.lacksRuntime = dynamic_cast<const MissingRuntime*>(&error) != nullptr;
    }
}

} // namespace

std::vector<BestMixStep> stepsOf(const BestMixRequest& request, size_t threads)
{
    const Model& model = *request.fit.model;
    const auto weights = static_cast<double>(model.source().weights());
    const auto cores = static_cast<double>(threads);
    // From the benchmarks, for one core: running a token, and encoding a weight with feedback.
    const double token = (weights + 1e8) / 5e10;
    const double encoding = weights / 4e7;
    const double estimates = 0.15 * static_cast<double>(std::ranges::count_if(model.tensors(), &Tensor::isAdjustable));
    const double scoredTokens = 512.0 * static_cast<double>(heldOutFrom({}, model).workload.chunks.value_or(1));
    std::vector<BestMixStep> steps{
        {kCalibrating, 20'000 * token / cores},
        {"Fitting", (estimates + (weights <= kMostWeightsToFitExactly ? 4 * encoding : 0)) / cores},
        {"Scoring", 5 + (3 * scoredTokens * token + 2 * encoding) / cores}};
    if (!needsCalibrating(request))
        steps.erase(steps.begin());
    return steps;
}

RunChoice heldOutFrom(RunChoice run, const Model& model)
{
    WorkloadRequest& data = run.workload;
    data.avoidsCalibration = true;
    if (data.kind == Workload::Kind::Text)
        data.chunks = model.source().weights() <= kMostWeightsToScoreLong ? 4 : 2;
    else if (data.chunks)
        data.tokens = data.chunks;
    return run;
}

BestMix makeBestMix(BestMixRequest request, const Task& task)
{
    FitInputs& fit = request.fit;
    const std::vector<BestMixStep> steps = stepsOf(request, task.threads);
    const double total =
        std::transform_reduce(steps.begin(), steps.end(), 0.0, std::plus(), std::mem_fn(&BestMixStep::seconds));
    auto beginStep = [&, step = steps.begin(), done = 0.0]() mutable {
        task.beginStage(std::string(step->name));
        const double from = std::exchange(done, done + step++->seconds / total);
        Task part = task.part(from, done);
        part.stage = nullptr;
        part.report(0);
        return part;
    };
    // An impossible budget should not wait for a calibration.
    if (hasFiguresToFit(*fit.model, fit.plan, fit.allowed, fit.figures))
        fitMix(fit, request.budget, task);
    fit.figures.clear();

    BestMix result;
    if (needsCalibrating(request)) {
        tryRunning(result, [&, part = beginStep()] {
            const Calibrated made = calibrate(*fit.model, {request.run, {}, fit.cache.has_value()}, part);
            fit.plan.options.importance = made.calibration;
            result.notes = made.notes;
        });
    }
    result.fitted = fitMix(fit, request.budget, beginStep());
    if (!result.whyNotRun.empty())
        return result;
    tryRunning(result, [&, part = beginStep()] {
        std::vector<Candidate> candidates{{"Best mix", nullptr, result.fitted.plan}};
        if (std::optional<Candidate> preset = presetNearest(fit, result.fitted.plan))
            candidates.push_back(std::move(*preset));
        result.evaluation =
            scoreCandidates(fit.model, candidates, heldOutFrom(request.run, *fit.model), request.scoring, part);
    });
    return result;
}

} // namespace tierscope
