#pragma once

#include "eval/scoring/evaluation.h"
#include "eval/sensitivity/sensitivity.h"
#include "eval/workload/workload_files.h"

/// What needs the model to be run. If its runtime is missing, each of these throws and says what to install.
namespace tierscope {

const Runtime& runtimeOf(const Model& model);

/// What the model reads, by the names of its inputs: text, pictures or sound.
Workload::Kind usualWorkloadOf(const Model& model);

/// What to run a model on, and how.
struct RunChoice {
    WorkloadRequest workload;
    RunnerOptions runner;
};

/// Another version of the model, from an export or a saved plan. What there is to say of a plan joins the notes.
Candidate openCandidate(const ModelPtr& model, const std::filesystem::path& path, std::vector<std::string>& notes);

/// Runs the candidates beside the model.
Evaluation scoreCandidates(const ModelPtr& model, const std::vector<Candidate>& candidates, const RunChoice& run,
                           const EvaluationOptions& options, const Task& task);

/// Finds how far each tensor's error moves the model's output, and writes the sensitivity file.
Sensitivities findSensitivities(const ModelPtr& model, const RunChoice& run, const MeasureOptions& options,
                                const Task& task);

/// Throws if the path holds anything but an importance matrix or a calibration. `noun` is what is to be written there.
void refuseAllButImportance(const Model& model, const std::filesystem::path& output, std::string_view noun);

/// Writes an importance matrix, in place of nothing but an earlier one, and opens it.
ImportancePtr makeImportance(const Model& model, const RunChoice& run, const std::filesystem::path& output,
                             const Task& task);

} // namespace tierscope
