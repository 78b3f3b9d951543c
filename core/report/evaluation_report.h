#pragma once

#include "eval/scoring/evaluation.h"
#include "report/text_table.h"

namespace tierscope {

/// A header, the baseline, and a row for each result.
std::vector<TextRow> evaluationTable(const Evaluation& evaluation);
/// What each column of that table means.
std::string_view explainColumn(std::string_view heading);
/// What was run, in a sentence.
std::string describeEvaluation(const Evaluation& evaluation);

std::string evaluationAsText(const Evaluation& evaluation);
std::string evaluationAsJson(const Evaluation& evaluation);

} // namespace tierscope
