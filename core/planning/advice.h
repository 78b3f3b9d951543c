#pragma once

#include "planning/damage.h"

namespace tierscope {

/// Giving one tensor another tier, and what that would change.
struct Move {
    size_t tensor = 0;
    const Tier* tier = nullptr;
    double bytes = 0;
    double damage = 0;
};

/// The best first, and one for a tensor at most.
struct Advice {
    /// By the damage that a byte takes away.
    std::vector<Move> upgrades;
    /// By the damage that saving a byte adds.
    std::vector<Move> savings;
};

/// Passes over moves too small to matter to the model's size or damage. With no `allowed` tiers, the mainstream ones
/// are.
Advice adviseOn(const Model& model, const Plan& plan, const ModelFigures& figures, const DamageModel& damage,
                const Tiers& allowed, size_t count);

/// The damage that one more byte takes from a mix whose bytes are well spent, since each bit quarters the error.
double usualWorthOfByte(const Model& model, double damage);

} // namespace tierscope
