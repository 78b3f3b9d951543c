#pragma once

#include "planning/damage.h"

#include <QString>

namespace tierscope::ui {

/// A plan's predicted damage beside that of the format's usual preset, which gives it a meaning.
struct DamageScale {
    /// These two are NaN while a figure is missing.
    double plan = NAN;
    double yardstick = NAN;
    /// The yardstick's mean over the tensors whose figures are known.
    double perTensor = NAN;
    QString yardstickName;
    /// The yardstick's mean over the same tensors' weights.
    double perWeight = NAN;

    static DamageScale of(const Model& model, const Plan& plan, const Plan& yardstick, const ModelFigures& figures,
                          const DamageModel& damage);

    /// A tensor's fair share of the yardstick. A large one may do more damage than the mean before that is bad.
    double usualFor(uint64_t weights) const { return std::max(perTensor, perWeight * static_cast<double>(weights)); }
    /// What damage is divided by to be shown. It is 1 where the preset would change nothing.
    double unit() const { return yardstick > 0 ? yardstick : 1; }
    /// "0.62× Q4_K_M's"
    QString describe(double damage) const;
    /// A change in the plan's damage: "−4.1%", or "×14" for a large one.
    QString describeChange(double change) const;
};

/// "+1.3 MB"
QString describeByteChange(double bytes);

} // namespace tierscope::ui
