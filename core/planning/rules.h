#pragma once

#include "planning/mix.h"

namespace tierscope {

/// What one rule of a list does.
struct RuleCatch {
    /// The tensors that get their tier from it.
    std::vector<size_t> tensors;
    /// Those that it matches and skips, by their reason.
    size_t pinned = 0;
    size_t takenByLaterRule = 0;
    std::vector<size_t> unable;
};

std::vector<RuleCatch> catchesOf(const Model& model, const Plan& plan);

/// Replaces the plan's rules and applies them. A tensor that no rule catches any more returns to the plan's preset.
void applyRules(const Model& model, std::vector<Rule> rules, Plan& plan);

} // namespace tierscope
