#include "actions/pipeline.h"

#include "actions/compare_mixes.h"
#include "actions/fit_mix.h"
#include "actions/measure_for_fit.h"
#include "actions/open.h"
#include "base/text.h"
#include "export/exporter.h"
#include "platform/output_file.h"
#include "report/verdict.h"
#include "runtimes/llama/gpus.h"
#include <fmt/format.h>

namespace tierscope {
namespace {

constexpr std::string_view kCalibrating = "Calibrating";
constexpr std::string_view kMeasuring = "Measuring";
constexpr std::string_view kFitting = "Fitting";
constexpr std::string_view kScoring = "Scoring";
constexpr size_t kMostScoredChunks = 16;

/// Progress stays short of 1, which says that the step has succeeded.
Task unfinished(const Task& task)
{
    Task part = task.part(0, 0.999);
    part.stage = task.stage;
    return part;
}

FitInputs inputsFor(const Mix& mix, const FitGoal& goal)
{
    FitInputs inputs{mix.model, mix.plan, mix.allowed,
                     mix.damage ? mix.damage : openDamageModel(*mix.model, mix.sensitivities)};
    inputs.plan.options.compute = goal.compute.value_or(mix.plan.options.compute);
    inputs.gauge = goal.download || !goal.memory ? SizeGauge{.output = asOutput(goal.output)}
                                                 : SizeGauge{SizeGauge::Kind::Memory, mix.placement};
    return inputs;
}

Fitted fitTo(const FitInputs& inputs, const FitGoal& goal, const Placement& placement, const Task& task)
{
    if (goal.loss)
        return fitWithinLoss(inputs, *goal.loss, task);
    if (goal.download && goal.memory)
        return fitMix(inputs, *goal.download, {SizeGauge::Kind::Memory, placement}, *goal.memory, task);
    return fitMix(inputs, goal.download.value_or(goal.memory.value_or(0)), task);
}

/// Every offer, with no error: enough to tell the smallest mix.
ModelFigures blankFigures(const Model& model, const PlanOptions& options)
{
    ModelFigures all;
    for (size_t index = 0; index < model.tensors().size(); ++index) {
        const auto figures = std::make_shared<TensorFigures>(TensorFigures{Statistics()});
        for (const Tier* tier : model.tiers())
            figures->cells.push_back({model.target().offer(index, *tier, options), Measurement()});
        all.push_back(figures);
    }
    return all;
}

/// A name that a fit decides cannot be checked before it.
void validateOutput(const Mix& mix, const PipelineRequest& request)
{
    const FitGoal& goal = request.goal;
    mix.model->source().requireExportable();
    if (goal.fits() && (!asOutput(goal.output).has_filename() || mix.plan.splitBytes > 0))
        return;
    const PreparedExport prepared = prepareExport(mix.model, mix.plan, goal.output);
    if (prepared.preview.namesSource())
        return;
    const std::filesystem::path& main = prepared.preview.files.front().path;
    if (!request.replacesExisting && (!goal.fits() || main == goal.output))
        refuseExisting(prepared.inTheWay);
    if (prepared.preview.layout.folder.empty())
        checkWritable(main);
}

std::optional<Candidate> presetNearest(const Mix& mix, const SizeGauge& gauge)
{
    const Model& model = *mix.model;
    const auto size = static_cast<double>(gauge.sizeOf(model, mix.plan));
    std::optional<Candidate> nearest;
    double leastGap = INFINITY;
    for (const Preset& preset : model.target().presets()) {
        Plan plan{.options = {.blockSize = mix.plan.options.blockSize, .device = mix.plan.options.device}};
        applyPreset(model, preset, plan);
        const double gap = std::abs(std::log(static_cast<double>(gauge.sizeOf(model, plan)) / size));
        if (preset.base && std::exchange(leastGap, std::min(leastGap, gap)) > gap)
            nearest = {std::string(preset.name), nullptr, std::move(plan)};
    }
    if (!nearest || (!mix.plan.options.isCalibrated() && nearest->plan.tensors == mix.plan.tensors))
        return std::nullopt;
    nearest->plan.options.importance = asOthersRound(model, mix.plan.options).importance;
    return nearest;
}

std::vector<Candidate> candidatesFor(const PipelineResult& result, const FitGoal& goal)
{
    const Mix& mix = result.mix;
    std::vector<Candidate> candidates{{kPlanName, nullptr, mix.plan}};
    if (result.exported) {
        const std::filesystem::path& file = result.exported->preview.files.front().path;
        candidates.front() = {printable(file.filename().string()), openVersionOf(*mix.model, file)};
    }
    const SizeGauge gauge =
        goal.memory && !goal.download ? SizeGauge{SizeGauge::Kind::Memory, mix.placement} : SizeGauge();
    if (std::optional<Candidate> preset = presetNearest(mix, gauge))
        candidates.push_back(std::move(*preset));
    return candidates;
}

struct ScoredPrediction {
    double predicted = 0;
    double measured = 0;
};

/// What would be predicted of a mix with this score: in proportion to one, or by the power law between two.
double predictionFor(double wanted, ScoredPrediction one, std::optional<ScoredPrediction> other)
{
    const double power =
        other ? std::log(other->predicted / one.predicted) / std::log(other->measured / one.measured) : 1;
    return one.predicted * std::pow(wanted / one.measured, std::isfinite(power) && power > 0 ? power : 1);
}

/// By the predictions, brought to the scale of the mix's own score.
void adviseOnSize(const Mix& mix, Evaluation::Result& result, const Task& task)
{
    const double measured = damageOf(result.scores);
    if (!std::holds_alternative<TokenScores>(result.scores) || measured < kSmallLoss)
        return;
    FitInputs inputs = inputsFor(mix, {});
    inputs.figures = figuresFor(inputs, task);
    // A ruined file's divergence has levelled off, so it does not show that the prediction was too high.
    constexpr double ruin = 1;
    const double excess = inputs.damage->damageOf(*mix.model, mix.plan, inputs.figures) / measured;
    const double wanted = 0.9 * kSmallLoss * (measured > ruin ? std::min(excess, 1.0) : excess);
    if (const Fitted fitted = fitWithinLoss(inputs, wanted, task); fitted.damage <= wanted)
        result.bytesForSmallLoss = inputs.gauge.sizeOf(*mix.model, fitted.plan);
}

} // namespace

std::function<Mix(const NewCalibration&)> startingFrom(Mix mix)
{
    return [mix = std::move(mix)](const NewCalibration& calibration) {
        Mix started = mix;
        started.plan.options.importance = calibration.value_or(mix.plan.options.importance);
        return started;
    };
}

PipelineRequest pipelineFor(const ModelPtr& model, const MixRequest& request, const RunnerOptions& runner)
{
    const bool hasProjector = model->target().heeds(projectorOption());
    const SizeBasis basis = sizeBasisOf(*model, hasProjector && request.fits() ? makeMix(model, request).plan : Plan());
    const auto sizeOf = [&](const std::string& typed, const char* flag) {
        return typed.empty() ? std::nullopt : std::optional(parseSize(typed, basis, flag));
    };
    const bool namesGpu = model->target().traits().takesPlacement && isGpuName(request.fitMemory);
    return {
        .start = [model, request](const NewCalibration& calibration) { return makeMix(model, request, calibration); },
        .goal = {sizeOf(request.fit, "--fit"),
                 namesGpu ? findGpu(request.fitMemory, runner.llamaArguments, {}).free
                          : sizeOf(request.fitMemory, "--fit-memory"),
                 request.output,
                 {},
                 request.mostLoss},
        .predictsDamage = !request.sensitivities.empty(),
        .needsScales = true};
}

Pipeline::Pipeline(PipelineRequest request, const Task& task)
    : m_request(std::move(request))
    , m_mix(m_request.start(m_request.calibration == Need::Required ? NewCalibration(nullptr) : std::nullopt))
{
    if (m_request.calibration != Need::No && (m_request.goal.fits() || m_request.predictsDamage))
        validate(m_request.goal);
    if (m_request.exports && (m_request.calibration != Need::No || m_request.goal.fits()))
        validateOutput(m_mix, m_request);
    if (m_request.goal.loss) {
        m_request.scoring = m_request.scoring == Need::No ? Need::Required : m_request.scoring;
        m_request.evaluation.mostLoss = m_request.goal.loss;
    }
    attempt(m_request.scoring, [&] {
        scoringWorkload();
        m_runner = runtimeOf(*m_mix.model).makeRunner(m_mix.model->source(), m_request.run.runner, task);
    });
}

void Pipeline::attempt(Need need, const std::function<void()>& step)
try {
    if (need != Need::No)
        step();
} catch (const Error& error) {
    if (need == Need::Required || (need == Need::IfSetUp && !error.needsSetUp()))
        throw;
    m_whyNotRun = error;
    m_runner.reset();
}

void Pipeline::validate(const FitGoal& goal) const
{
    FitInputs inputs = inputsFor(m_mix, goal);
    inputs.figures = blankFigures(*m_mix.model, inputs.plan.options);
    if (goal.download || goal.memory)
        fitTo(inputs, goal, m_mix.placement, {});
}

void Pipeline::calibrate(const Task& task)
{
    attempt(m_request.calibration, [&] {
        const Calibrated made = tierscope::calibrate(*m_mix.model, {m_request.run}, unfinished(task));
        m_mix = m_request.start(made.calibration);
        append(m_mix.notes, made.notes);
        if (made.whyNoFeedback)
            m_whyNotRun = made.whyNoFeedback;
        if (made.calibration->isCalibration()) {
            m_hasCalibrated = true;
            task.beginStage(std::string(kCalibrating));
            task.report(1);
        }
    });
}

void Pipeline::measure(const FitGoal& goal, const Task& task)
try {
    if (!m_hasCalibrated || !m_request.measures || !goal.fits() || priorsHoldFor(*m_mix.model))
        return;
    const FitInputs inputs = inputsFor(m_mix, goal);
    if (inputs.damage->measured())
        return;
    task.beginStage(std::string(kMeasuring));
    const auto fit = [&](const FitInputs& tried) {
        return fitTo(tried, goal, m_mix.placement, {task.threads, task.stop});
    };
    if (DamageModelPtr damage =
            measureForFit(inputs, m_request.run, m_request.evaluation.baseline, fit, unfinished(task))) {
        m_mix.notes.push_back(damage->basis());
        m_mix.damage = std::move(damage);
    }
    task.report(1);
} catch (const Error& error) {
    m_mix.notes.push_back(fmt::format("The fit goes by priors, since measuring failed. {}", error.what()));
}

std::pair<Mix, std::optional<Evaluation>> Pipeline::fitAndCheck(const FitGoal& goal, const Task& task)
{
    // One correction is enough where the predictions are in the model's own damage. The rest are for where they are
    // not.
    constexpr int mostRounds = 4;
    constexpr double margin = 0.9;
    constexpr double closeEnough = 0.7;
    const double loss = goal.loss.value_or(0);
    FitGoal predicted = goal;
    predicted.loss = margin * loss;
    std::optional<std::pair<Mix, std::optional<Evaluation>>> best;
    // The latest mix within the loss, and the latest beyond it.
    std::array<std::optional<ScoredPrediction>, 2> sides;
    std::string closest;
    for (int round = 0; round < mostRounds - (best ? 1 : 0); ++round) {
        Mix mix = fit(predicted, task);
        if (best && givesSameModel(best->first.plan, mix.plan))
            break;
        std::optional<Evaluation> evaluation = score({{kPlanName, nullptr, mix.plan}}, task);
        if (!evaluation)
            return best ? std::move(*best) : std::pair(std::move(mix), std::move(evaluation));
        const Evaluation::Result& result = evaluation->results.front();
        const double measured = damageOf(result.scores);
        const ScoredPrediction latest{mix.predictedDamage.value_or(0), std::max(measured, loss / 100)};
        sides[measured <= loss ? 0 : 1] = latest;
        predicted.loss = predictionFor(loss * std::pow(margin, best || measured <= loss ? 1 : 1 + 2 * round), latest,
                                       sides[measured <= loss ? 1 : 0]);
        closest =
            fmt::format("{} of {} at {}", metricOf(result.scores), formatFigure(measured), formatBytes(result.bytes));
        if (measured <= loss)
            best = {std::move(mix), std::move(evaluation)};
        if (measured <= loss && measured > closeEnough * loss)
            break;
    }
    if (!best)
        failOn(m_mix.model->source().mainFile(),
               fmt::format("no mix with these tiers and pins came within a loss of {:g}; the last had a {}", loss,
                           closest));
    return std::move(*best);
}

Mix Pipeline::fit(const FitGoal& goal, const Task& task) const
{
    Mix mix = m_mix;
    if (!goal.fits() && !m_request.predictsDamage)
        return mix;
    task.beginStage(std::string(goal.fits() ? kFitting : kMeasuring));
    const FitInputs inputs = inputsFor(mix, goal);
    if (goal.fits()) {
        const Fitted fitted = fitTo(inputs, goal, mix.placement, unfinished(task));
        mix.plan = fitted.plan;
        mix.placement = goal.memory ? mix.plan.placement.value_or(mix.placement) : mix.placement;
        mix.predictedDamage = fitted.damage;
        std::vector<size_t> free = fittableTensors(*mix.model, mix.plan.options);
        std::erase_if(free, [&](size_t index) { return mix.plan.tensors[index].pinned; });
        replaceSkips(mix, free, fitted.skips);
    } else {
        mix.predictedDamage = predictDamage(inputs, unfinished(task));
    }
    if (!mix.damage)
        append(mix.notes, inputs.damage->notes(mix.plan.options));
    task.report(1);
    return mix;
}

Workload Pipeline::scoringWorkload(size_t chunks) const
{
    return loadWorkload(heldOutFrom(m_request.run, m_mix.plan.options.importance.get(), chunks).workload,
                        Purpose::Evaluation);
}

std::string Pipeline::scoringKey() const
{
    const Model& model = *m_mix.model;
    const Workload workload = scoringWorkload();
    return runKey(model, needsEightBits(model, m_request.evaluation.baseline, *m_runner), *m_runner, workload)
        + workload.name;
}

std::optional<Evaluation> Pipeline::score(const std::vector<Candidate>& candidates, const Task& task)
{
    std::optional<Evaluation> evaluation;
    const auto run = [&](std::string_view stage, Workload workload) {
        task.beginStage(std::string(stage));
        evaluation =
            evaluate(m_mix.model, candidates, *m_runner, std::move(workload), m_request.evaluation, unfinished(task));
    };
    attempt(canScore() ? m_request.scoring : Need::No, [&] {
        run(kScoring, scoringWorkload());
        const std::vector<Evaluation::Result>& results = evaluation->results;
        if (results.front().name != candidates.front().name) {
            const std::string failure = evaluation->failures.front();
            evaluation.reset();
            throw Error(failure);
        }
        if (results.size() == 2 && !differMeasurably(samplesOf(results[0].scores), samplesOf(results[1].scores))) {
            if (Workload more = scoringWorkload(kMostScoredChunks); more.kind == Workload::Kind::Text
                && more.fingerprint != evaluation->workload.fingerprint
                && more.text.size() > 8 * kFirstScoredChunks * more.length.context)
                run("Scoring more text", std::move(more));
        }
        task.report(1);
    });
    return evaluation;
}

std::string PipelineResult::verdict() const
{
    if (!evaluation)
        return {};
    const ScoreRecord rival = recordOf(*evaluation, evaluation->results.back());
    return verdictOn(recordOf(*evaluation, evaluation->results.front()),
                     evaluation->results.size() > 1 ? &rival : nullptr);
}

PipelineResult runPipeline(const PipelineRequest& request, const Task& task)
{
    Pipeline pipeline(request, task);
    pipeline.calibrate(task);
    if (request.needsScales)
        requireScales(pipeline.mix());
    pipeline.measure(request.goal, task);
    PipelineResult result;
    if (request.goal.loss)
        std::tie(result.mix, result.evaluation) = pipeline.fitAndCheck(request.goal, task);
    else
        result.mix = pipeline.fit(request.goal, task);
    Mix& mix = result.mix;
    if (request.exports) {
        task.beginStage("Exporting");
        const PreparedExport& prepared =
            result.exported.emplace(prepareExport(mix.model, mix.plan, request.goal.output));
        append(mix.notes, prepared.preview.notes);
        append(mix.notes, exportMix(prepared, request.replacesExisting, task));
    }
    if (pipeline.canScore() && request.scoring != Need::No)
        result.evaluation = pipeline.score(candidatesFor(result, request.goal), task);
    if (result.evaluation && !request.goal.loss)
        adviseOnSize(mix, result.evaluation->results.front(), {task.threads, task.stop});
    result.whyNotRun = pipeline.whyNotRun();
    return result;
}

std::vector<PipelineStep> stepsOf(const Model& model, bool calibrates, size_t threads)
{
    const auto weights = static_cast<double>(model.source().mainWeights());
    const auto cores = static_cast<double>(threads);
    // From the benchmarks, for one core: running a token, and encoding a weight with feedback.
    const double token = (weights + 1e8) / 5e10;
    const double encoding = weights / 4e7;
    const double estimates = 0.15 * static_cast<double>(std::ranges::count_if(model.tensors(), &Tensor::isAdjustable));
    const bool isMixture = std::ranges::any_of(model.tensors(), isRouted, &Tensor::role);
    std::vector<PipelineStep> steps{
        {kCalibrating, (isMixture ? 20'000 : 10'000) * token / cores},
        {kMeasuring, 10'000 * token / cores},
        {kFitting, (estimates + (weights <= kMostWeightsToFitExactly ? 4 * encoding : 0)) / cores},
        {kScoring, 5 + (3 * 512 * kFirstScoredChunks * token + 2 * encoding) / cores}};
    if (!calibrates || priorsHoldFor(model))
        steps.erase(steps.begin() + 1);
    if (!calibrates)
        steps.erase(steps.begin());
    return steps;
}

RunChoice heldOutFrom(RunChoice run, const Importance* calibration, size_t chunks)
{
    WorkloadRequest& data = run.workload;
    const bool isText = data.kind == Workload::Kind::Text;
    if (calibration && calibration->dataset() == workloadNameOf(data)) {
        // A file that was made earlier may have read more than this request would. An importance matrix counts chunks.
        const uint64_t tokens =
            calibration->tokens() > 0 ? calibration->tokens() : 512 * uint64_t{calibration->chunks()};
        data.calibrated = std::max<size_t>(calibrationLengthOf(data), isText ? tokens : 0);
    }
    if (isText && !data.chunks)
        data.chunks = chunks;
    return run;
}

} // namespace tierscope
