#pragma once

#include "planning/fit.h"
#include "planning/fragility.h"
#include "planning/score_record.h"

namespace tierscope {

/// One page about a model and a mix, with no script and nothing to fetch.
struct HtmlReport {
    const Model& model;
    const Plan& plan;
    const ModelFigures& figures;
    const DamageModel& damage;
    /// Empty unless the mix was scored.
    std::string verdict;
    /// On the same data, the mix's own first.
    std::vector<ScoreRecord> scores;
    std::vector<Finding> fragile;
    std::vector<Finding> cheap;
    std::vector<Fitter::Point> frontier;
    std::string command;

    std::string asHtml() const;
};

} // namespace tierscope
