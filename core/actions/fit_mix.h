#pragma once

#include "planning/fit.h"

namespace tierscope {

/// All that a fit reads.
struct FitInputs {
    ModelPtr model;
    /// Its pins and options are kept.
    Plan plan;
    /// Empty for the mainstream ones.
    Tiers allowed;
    DamageModelPtr damage;
    SizeGauge gauge;
    /// What is known under the plan's options. Without any, they are measured.
    ModelFigures figures;
    std::optional<Cache> cache;
};

struct Fitted {
    Plan plan;
    Skips skips;
    double damage = 0;
};

/// The mix with the least predicted damage within the budget.
Fitted fitMix(const FitInputs& inputs, uint64_t budget, const Task& task);

/// That of the plan as it is.
double predictDamage(const FitInputs& inputs, const Task& task);

} // namespace tierscope
