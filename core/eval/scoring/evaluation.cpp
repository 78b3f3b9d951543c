#include "eval/scoring/evaluation.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "export/exporter.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include "platform/scratch.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tierscope {
namespace {

/// The share of a version's turn that exporting it is taken to need.
constexpr double kExportShare = 0.15;

constexpr size_t kContinuedTokens = 48;

class Evaluator {
public:
    Evaluator(const ModelPtr& model, Runner& runner, const EvaluationOptions& options, Evaluation& evaluation)
        : m_model(*model)
        , m_runner(runner)
        , m_options(options)
        , m_evaluation(evaluation)
        , m_baseline{model->source().name(), model}
    {
        if (evaluation.baselineIsEightBit)
            m_baseline = {fmt::format("{} as {}", m_baseline.name, eightBitTier(m_model).name), nullptr,
                          uniformPlan(m_model, eightBitTier(m_model))};
    }

    void runBaseline(const Task& task)
    {
        const store::Key key(store::Kind::Baselines,
                             runKey(m_model, m_evaluation.baselineIsEightBit, m_runner, m_evaluation.workload));
        m_stored = store::find(key);
        m_evaluation.baselineWasCached = m_stored != nullptr;
        if (!m_stored) {
            m_stored = store::make(key, [&](const std::filesystem::path& folder) {
                RunRequest request = baselineRequest(task);
                request.output = folder / "outputs";
                std::string facts;
                appendValue(facts, run(m_baseline, request, task));
                writeWholeFile(folder / "facts", facts);
            });
        }
        LocalFile(*m_stored / "facts").read(0, sizeof m_before, &m_before);
        m_evaluation.baseline = describe(m_baseline, m_before);
        append(m_evaluation.workload.notes, notesIn(outputsOf(m_baseline)));
    }

    Evaluation::Result score(const Candidate& candidate, const Task& task)
    {
        const RunRequest request = prepare(candidate, task);
        const RunFacts after = run(candidate, request, task);
        const Task quiet{task.threads, task.stop};
        Evaluation::Result result{
            describe(candidate, after),
            scoreOutputs(outputsOf(m_baseline), outputsOf(candidate), m_evaluation.workload, quiet)};
        if (!candidate.file)
            result.plan = candidate.plan;
        if (auto* tokens = std::get_if<TokenScores>(&result.scores)) {
            if (m_before.perplexity + after.perplexity > 0)
                std::tie(tokens->baselinePerplexity, tokens->perplexity) =
                    std::pair(m_before.perplexity, after.perplexity);
            if (!m_options.prompt.empty())
                result.continuation = continuePrompt(request, *tokens, quiet);
        }
        // A baseline in 8 bits means that two models would not fit in memory.
        if (m_runner.canTimeInPairs() && !m_evaluation.baselineIsEightBit) {
            task.say("Timing " + candidate.name);
            const PairedTiming timing = m_runner.timeInPairs(baselineRequest(quiet), request, quiet);
            std::tie(result.pace, result.timeRatio) = std::pair(timing.other, timing.ratio);
            if (m_evaluation.results.empty())
                m_evaluation.baseline.pace = timing.original;
        }
        return result;
    }

    std::vector<std::string> continueAll(const std::vector<Candidate>& candidates, const Task& task)
    {
        std::vector<std::string> texts{
            m_runner.continueText(baselineRequest(task), m_options.prompt, kContinuedTokens, task)};
        for (const Candidate& candidate : candidates) {
            const RunRequest request = prepare(candidate, task);
            task.say("Running " + candidate.name);
            texts.push_back(m_runner.continueText(request, m_options.prompt, kContinuedTokens, task));
        }
        return texts;
    }

private:
    Outputs outputsOf(const Candidate& candidate) const
    {
        return {(&candidate == &m_baseline && m_stored ? *m_stored : m_scratch.path()) / "outputs",
                candidate.file ? candidate.file->source().mainFile() : std::filesystem::path(candidate.name)};
    }

    Evaluation::Version describe(const Candidate& candidate, const RunFacts& facts) const
    {
        const Source* source = candidate.file ? &candidate.file->source() : nullptr;
        return {candidate.name, source ? source->mainFile() : std::filesystem::path(),
                source ? totalSize(source->files()) : previewOf(m_model, candidate.plan).bytes, facts.tokensPerSecond,
                Pace{.generated = facts.generated}};
    }

    RunRequest prepare(const Candidate& candidate, const Task& task) const
    {
        const bool isBaseline = &candidate == &m_baseline;
        const Outputs outputs = outputsOf(candidate);
        RunRequest request{{}, outputs.model, m_evaluation.workload, outputs.file};
        request.reference = isBaseline ? std::filesystem::path() : outputsOf(m_baseline).file;
        if (candidate.file) {
            request.version = &candidate.file->source();
            request.model = request.version->runnableFile(task);
        } else {
            // Unless it is needed again, an 8-bit baseline makes way for the next export.
            const std::filesystem::path folder =
                m_scratch.freshFolder(isBaseline && !m_options.prompt.empty() ? "original" : "model");
            task.say("Exporting " + candidate.name);
            const Plan plan = withoutProjector(candidate.plan);
            const Preview preview = previewOf(m_model, plan, folder);
            exportModel(m_model, plan, preview, false, task.part(0, kExportShare));
            request.model = preview.files.front().path;
        }
        return request;
    }

    const RunRequest& baselineRequest(const Task& task)
    {
        return m_baselineRequest ? *m_baselineRequest : m_baselineRequest.emplace(prepare(m_baseline, task));
    }

    RunFacts run(const Candidate& candidate, const RunRequest& request, const Task& task)
    {
        task.say("Running " + candidate.name);
        RunFacts facts = m_runner.run(request, task.part(kExportShare, 1));
        facts.generated = m_runner.timeGeneration(request, task);
        m_model.source().checkUnchanged();
        return facts;
    }

    std::string continuePrompt(const RunRequest& request, const TokenScores& scores, const Task& task)
    {
        if (m_evaluation.prompt.empty()) {
            m_evaluation.continuation =
                m_runner.continueText(baselineRequest(task), m_options.prompt, kContinuedTokens, task);
            m_evaluation.tokenTexts = m_runner.spell(baselineRequest(task), scores.ids, task);
            m_evaluation.prompt = m_options.prompt;
        }
        return m_runner.continueText(request, m_options.prompt, kContinuedTokens, task);
    }

    const Model& m_model;
    Runner& m_runner;
    const EvaluationOptions& m_options;
    Evaluation& m_evaluation;
    Candidate m_baseline;
    std::optional<RunRequest> m_baselineRequest;
    RunFacts m_before;
    store::Folder m_stored;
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
        bounds.push_back(
            {*budget.generating, version.pace.generated.median, "generates", "generated tokens per second"});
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
    if (mostLoss && !isWithinLoss(result))
        lines.push_back(fmt::format("{} has a {} of {}, and the most allowed is {:g}.", result.name,
                                    metricOf(result.scores), formatFigure(damageOf(result.scores)), *mostLoss));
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

std::vector<std::string> continuePrompt(const ModelPtr& original, const std::vector<Candidate>& candidates,
                                        Runner& runner, const EvaluationOptions& options, const Task& task)
{
    Evaluation evaluation{.baselineIsEightBit = needsEightBits(*original, options.baseline, runner)};
    return Evaluator(original, runner, options, evaluation).continueAll(candidates, task);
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
                          .speedBudget = options.speedBudget,
                          .mostLoss = options.mostLoss};
    Evaluator evaluator(original, runner, options, evaluation);
    const auto turn = [&](size_t number) {
        const auto turns = static_cast<double>(candidates.size() + 1);
        return task.part(static_cast<double>(number) / turns, static_cast<double>(number + 1) / turns);
    };
    evaluator.runBaseline(turn(0));
    for (size_t index = 0; index < candidates.size(); ++index) {
        try {
            evaluation.results.push_back(evaluator.score(candidates[index], turn(index + 1)));
        } catch (const Error& error) {
            evaluation.failures.emplace_back(error.what());
        }
    }
    if (evaluation.results.empty())
        throw Error(fmt::format("{}", fmt::join(evaluation.failures, "\n")));
    return evaluation;
}

} // namespace tierscope
