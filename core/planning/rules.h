#pragma once

#include "planning/mix.h"

namespace tierscope {

/// What one rule of a list does.
struct RuleCatch {
    /// The tensors that get their tier from it.
    std::vector<size_t> tensors;
    /// Those that it matches but are pinned, cannot take its tier, or are taken by a later rule.
    size_t passedOver = 0;
    /// Those of them whose only obstacle is its tier.
    std::vector<size_t> unable;
};

std::vector<RuleCatch> catchesOf(const Model& model, const Plan& plan);

/// Replaces the plan's rules and applies them. A tensor that no rule catches any more returns to the plan's preset.
void applyRules(const Model& model, std::vector<Rule> rules, Plan& plan);

} // namespace tierscope
