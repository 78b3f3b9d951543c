#pragma once

#include "eval/scoring/evaluation.h"
#include "planning/preview.h"

namespace tierscope {

/// What `plan` and `export` print.
struct PlanReport {
    const Model& model;
    const Plan& plan;
    const Preview& preview;
    Skips skipped;
    std::vector<std::string> notes;
    /// Whether an export wrote files. Absent for a plan.
    std::optional<bool> written;
    Placement placement;
    std::optional<double> predictedDamage;
    /// Null unless it was scored.
    const Evaluation* evaluation = nullptr;
    std::string verdict;

    std::string asText() const;
    std::string asJson() const;
};

/// "was 252.5 MB, −64%"
std::string describeSaving(const Model& model, const Preview& preview);

/// "Runs on ONNX Runtime 1.21 or later, and on transformers.js 3.8 or later."
std::string describeNeeds(const RuntimeDownload& runtime);

/// A line for each reason, with the tensors that it applies to.
std::vector<std::string> describeSkips(const Skips& skips);

} // namespace tierscope
