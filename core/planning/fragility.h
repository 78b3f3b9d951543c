#pragma once

#include "planning/damage.h"

namespace tierscope {

/// What one tier would do to one tensor, and why.
struct Finding {
    size_t tensor = 0;
    Measurement measurement;
    /// Of the damage that the tier would do to all the tensors that are ranked.
    double damageShare = 0;
    double weightShare = 0;
    /// A sentence.
    std::string reason;
};

enum class Ranking : uint8_t {
    /// By predicted damage.
    Fragile,
    /// By the least damage for each weight, and so for each byte saved.
    Cheap
};

inline constexpr size_t kFindings = 10;

/// The first ten of the tensors that have a figure at this tier. It reads some rows of each, for the reasons.
std::vector<Finding> findingsOf(const Model& model, const PlanOptions& options, const ModelFigures& figures,
                                const DamageModel& damage, const Tier& tier, Ranking ranking, const Task& task);

} // namespace tierscope
