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
    /// What is known under the plan's options. A fit that they are not enough for measures its own.
    ModelFigures figures;
};

struct Fitted {
    Plan plan;
    Skips skips;
    double damage = 0;
};

/// Whether a fit could go ahead without measuring anything.
bool hasFiguresToFit(const Model& model, const Plan& plan, const Tiers& allowed, const ModelFigures& figures);

/// The inputs' figures if they are enough for a fit, and otherwise new ones.
ModelFigures figuresFor(const FitInputs& inputs, const Task& task);

/// The smallest mix with at most this predicted damage, or else the most faithful one.
Fitted fitWithinLoss(const FitInputs& inputs, double loss, const Task& task);

/// The mix with the least predicted damage within the budget. One for a GPU's memory also settles what the placement
/// leaves to it.
Fitted fitMix(FitInputs inputs, uint64_t budget, const Task& task);

/// The same within both a download's budget, as the inputs' gauge counts it, and one for memory.
Fitted fitMix(FitInputs inputs, uint64_t download, SizeGauge memory, uint64_t memoryBudget, const Task& task);

/// That of the plan as it is.
double predictDamage(const FitInputs& inputs, const Task& task);

} // namespace tierscope
