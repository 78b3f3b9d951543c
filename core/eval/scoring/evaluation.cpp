#include "eval/scoring/evaluation.h"

#include "base/error.h"
#include "base/text.h"
#include "export/exporter.h"
#include "platform/scratch.h"
#include "runtimes/runnable_file.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

/// The share of a version's turn that exporting it is taken to need.
constexpr double kExportShare = 0.15;

class Evaluator {
public:
    Evaluator(const Model& model, Runner& runner, const Workload& workload)
        : m_model(model)
        , m_runner(runner)
        , m_workload(workload)
    {
    }

    Outputs outputsOf(const Candidate& candidate, const char* name) const
    {
        return {m_scratch.path() / name,
                candidate.file ? candidate.file->source().mainFile() : std::filesystem::path(candidate.name)};
    }

    Evaluation::Version describe(const Candidate& candidate) const
    {
        if (candidate.file)
            return {candidate.name, candidate.file->source().mainFile(), totalSize(candidate.file->source().files())};
        return {candidate.name, {}, previewOf(m_model, candidate.plan).bytes};
    }

    RunFacts run(const Candidate& candidate, const Outputs& outputs, const Task& task)
    {
        std::filesystem::path file;
        if (candidate.file) {
            file = runnableFile(candidate.file->source(), m_scratch.freshFolder("model"), task);
        } else {
            task.say("Exporting " + candidate.name);
            const Preview preview = previewOf(m_model, candidate.plan, m_scratch.freshFolder("model"));
            exportModel(m_model, candidate.plan, preview, false, task.part(0, kExportShare));
            file = preview.files.front().path;
        }
        task.say("Running " + candidate.name);
        const RunRequest request{file, outputs.model, m_workload, outputs.file};
        RunFacts facts = m_runner.run(request, task.part(kExportShare, 1));
        facts.generatedPerSecond = m_runner.timeGeneration(request, task);
        m_model.source().checkUnchanged();
        return facts;
    }

private:
    const Model& m_model;
    Runner& m_runner;
    const Workload& m_workload;
    ScratchFolder m_scratch;
};

struct SpeedBound {
    double least;
    double speed;
    std::string_view verb;
    std::string_view figure;
};

std::vector<SpeedBound> boundsOn(const Evaluation::Version& version, const SpeedBudget& budget)
{
    std::vector<SpeedBound> bounds;
    if (budget.reading)
        bounds.push_back({*budget.reading, version.tokensPerSecond, "reads", "tokens per second"});
    if (budget.generating)
        bounds.push_back({*budget.generating, version.generatedPerSecond, "generates", "generated tokens per second"});
    return bounds;
}

} // namespace

std::optional<bool> Evaluation::meetsSpeedBudget(const Result& result) const
{
    const std::vector<SpeedBound> bounds = boundsOn(result, speedBudget);
    if (std::ranges::any_of(bounds, [](const SpeedBound& bound) { return bound.speed < bound.least; }))
        return false;
    if (bounds.empty() || std::ranges::any_of(bounds, [](const SpeedBound& bound) { return std::isnan(bound.speed); }))
        return std::nullopt;
    return true;
}

std::vector<std::string> Evaluation::warnings(const Result& result) const
{
    std::vector<std::string> lines;
    if (const auto* answers = std::get_if<AnswerComparison>(&result.scores); answers && !answers->warning().empty())
        lines.push_back(fmt::format("{} {}.", result.name, answers->warning()));
    for (const auto& [least, speed, verb, figure] : boundsOn(result, speedBudget)) {
        if (speed < least)
            lines.push_back(fmt::format("{} {} {} tokens per second, and the budget asks for {:g}.", result.name, verb,
                                        formatSpeed(speed), least));
        if (std::isnan(speed))
            lines.push_back(
                fmt::format("{} has no figure for {}, so the budget was not checked.", result.name, figure));
    }
    return lines;
}

Evaluation evaluate(const ModelPtr& original, const std::vector<Candidate>& candidates, Runner& runner,
                    Workload workload, const EvaluationOptions& options, const Task& task)
{
    const Model& model = *original;
    for (const Candidate& candidate : candidates) {
        if (candidate.file && &candidate.file->format() != &model.format())
            failOn(candidate.file->source().mainFile(),
                   fmt::format("it is {} and the original is {}, so they cannot be run side by side",
                               candidate.file->format().name(), model.format().name()));
    }
    Evaluation evaluation{.workload = std::move(workload),
                          .baselineIsEightBit = needsEightBits(model, options.baseline, runner),
                          .speedBudget = options.speedBudget};
    Evaluator evaluator(model, runner, evaluation.workload);
    const auto turn = [&](size_t number) {
        const auto turns = static_cast<double>(candidates.size() + 1);
        return task.part(static_cast<double>(number) / turns, static_cast<double>(number + 1) / turns);
    };

    Candidate baseline{model.source().name(), original};
    if (evaluation.baselineIsEightBit)
        baseline = {fmt::format("{} as {}", baseline.name, eightBitTier(model).name), nullptr,
                    uniformPlan(model, eightBitTier(model))};
    const Outputs theirs = evaluator.outputsOf(baseline, "baseline");
    const BaselineCache cache(model, evaluation.baselineIsEightBit, runner, evaluation.workload);
    const std::optional<RunFacts> cached = options.usesCache ? cache.fetch(theirs.file) : std::nullopt;
    const RunFacts before = cached ? *cached : evaluator.run(baseline, theirs, turn(0));
    if (options.usesCache && !cached)
        cache.store(theirs.file, before);
    evaluation.baseline = evaluator.describe(baseline);
    evaluation.baseline.tokensPerSecond = before.tokensPerSecond;
    evaluation.baseline.generatedPerSecond = before.generatedPerSecond;
    evaluation.baselineWasCached = cached.has_value();

    const auto score = [&](const Candidate& candidate, const Task& part) {
        const Outputs ours = evaluator.outputsOf(candidate, "outputs");
        const RunFacts after = evaluator.run(candidate, ours, part);
        Evaluation::Result result{evaluator.describe(candidate), scoreOutputs(theirs, ours, evaluation.workload, task)};
        result.tokensPerSecond = after.tokensPerSecond;
        result.generatedPerSecond = after.generatedPerSecond;
        if (auto* tokens = std::get_if<TokenScores>(&result.scores);
            tokens && before.perplexity + after.perplexity > 0) {
            tokens->baselinePerplexity = before.perplexity;
            tokens->perplexity = after.perplexity;
        }
        return result;
    };
    for (size_t index = 0; index < candidates.size(); ++index) {
        try {
            evaluation.results.push_back(score(candidates[index], turn(index + 1)));
        } catch (const Error& error) {
            evaluation.failures.emplace_back(error.what());
        }
    }
    if (evaluation.results.empty())
        throw Error(fmt::format("{}", fmt::join(evaluation.failures, "\n")));
    return evaluation;
}

} // namespace tierscope
