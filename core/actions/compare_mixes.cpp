#include "actions/compare_mixes.h"

#include "actions/open.h"
#include "base/hash.h"
#include "base/text.h"
#include "planning/comparison.h"
#include "platform/model_stores.h"
#include "report/verdict.h"

#include <fmt/format.h>

namespace tierscope {

namespace {

Snapshot::File fileOf(const Model& other)
{
    const Source& source = other.source();
    return {source.path(), totalSize(source.files()), fmt::format("{:016x}", hashText(source.identity(), 0))};
}

} // namespace

PlanOptions asOthersRound(const Model& model, const PlanOptions& options)
{
    const bool hasFeedback = options.importance && options.importance->rounding() == Rounding::Feedback;
    return {.blockSize = options.blockSize,
            .importance =
                hasFeedback ? openImportance(options.importance->file(), model, Rounding::Plain) : options.importance,
            .device = options.device};
}

Snapshot snapshotOf(const Model& model, const Preset& preset, const PlanOptions& options)
{
    Snapshot snapshot{std::string(preset.name), {.options = asOthersRound(model, options)}};
    applyPreset(model, preset, snapshot.plan);
    return snapshot;
}

Snapshot snapshotOf(const Model& model, const Model& other, const PlanOptions& options)
{
    Snapshot snapshot{other.source().name(), {.options = asOthersRound(model, options)}, fileOf(other)};
    adoptMix(model, compareHeaders(model, other), snapshot.plan);
    return snapshot;
}

void refreshFiles(const Model& model, std::vector<Snapshot>& snapshots)
{
    for (Snapshot& snapshot : snapshots) {
        try {
            const ModelPtr other =
                snapshot.file && !isOnHub(snapshot.file->path) ? openVersionOf(model, snapshot.file->path) : nullptr;
            if (other && fileOf(*other) != snapshot.file) {
                adoptMix(model, compareHeaders(model, *other), snapshot.plan);
                snapshot.file = fileOf(*other);
            }
        } catch (const Error&) {
            continue;
        }
    }
}

std::string keyOf(const Model& model, const Snapshot& mix)
{
    return mix.file ? mix.file->key : mixKeyOf(model, mix.plan);
}

Candidate candidateFor(const Model& model, const Snapshot& mix)
{
    if (!mix.file)
        return {mix.name, nullptr, mix.plan};
    return {mix.name, openVersionOf(model, mix.file->path)};
}

std::string dataKeyOf(const Model& model, const RunChoice& run, Baseline baseline, const Task& task)
{
    const Workload workload = loadWorkload(run.workload, Purpose::Evaluation);
    return dataKeyOf(workload,
                     needsEightBits(model, baseline, *runtimeOf(model).makeRunner(model.source(), run.runner, task)));
}

ScoredMixes withRecords(const Model& model, Evaluation evaluation)
{
    ScoredMixes scored{std::move(evaluation)};
    const std::string modelKey = modelKeyOf(model);
    for (const Evaluation::Result& result : scored.evaluation.results) {
        ScoreRecord& record = scored.records.emplace_back(recordOf(scored.evaluation, result));
        record.modelKey = modelKey;
        record.mixKey = result.plan ? mixKeyOf(model, *result.plan) : "";
    }
    return scored;
}

ScoredMixes scoreMixes(const ModelPtr& model, const std::vector<Snapshot>& mixes, const RunChoice& run,
                       const EvaluationOptions& options, const Task& task)
{
    std::vector<Candidate> candidates;
    std::vector<std::string> failures;
    for (const Snapshot& mix : mixes) {
        try {
            Candidate candidate = candidateFor(*model, mix);
            if (mix.file && fileOf(*candidate.file).key != mix.file->key)
                failOn(mix.file->path, "this file has changed since it was added, so add it again");
            candidates.push_back(std::move(candidate));
        } catch (const Error& error) {
            failures.emplace_back(error.what());
        }
    }
    if (candidates.empty())
        throw Error(failures.empty() ? "There is nothing to score." : failures.front());
    ScoredMixes scored = withRecords(*model, scoreCandidates(model, candidates, run, options, task));
    append(scored.evaluation.failures, failures);
    for (ScoreRecord& record : scored.records)
        record.mixKey = keyOf(*model, *std::ranges::find(mixes, record.name, &Snapshot::name));
    return scored;
}

} // namespace tierscope
