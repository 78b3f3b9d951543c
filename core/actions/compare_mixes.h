#pragma once

#include "actions/running.h"
#include "planning/score_record.h"

/// Setting mixes side by side: the plan, copies of it, presets and other people's files.
namespace tierscope {

/// As other tools round: with any calibration as an importance matrix, and no feedback.
PlanOptions asOthersRound(const Model& model, const PlanOptions& options);
Snapshot snapshotOf(const Model& model, const Preset& preset, const PlanOptions& options);
/// Reads the other file's header alone.
Snapshot snapshotOf(const Model& model, const Model& other, const PlanOptions& options);
/// Reads the headers of local files again where they have changed. One that is gone stays as it was.
void refreshFiles(const Model& model, std::vector<Snapshot>& snapshots);

/// What its scores are kept under.
std::string keyOf(const Model& model, const Snapshot& mix);
Candidate candidateFor(const Model& model, const Snapshot& mix);

/// The key that a score of this run would have for its data.
std::string dataKeyOf(const Model& model, const RunChoice& run, Baseline baseline, const Task& task);

/// An evaluation, and a record for each of its results.
struct ScoredMixes {
    Evaluation evaluation;
    std::vector<ScoreRecord> records;
};

/// For an evaluation of plans.
ScoredMixes withRecords(const Model& model, Evaluation evaluation);
/// Their names must differ.
ScoredMixes scoreMixes(const ModelPtr& model, const std::vector<Snapshot>& mixes, const RunChoice& run,
                       const EvaluationOptions& options, const Task& task);

} // namespace tierscope
