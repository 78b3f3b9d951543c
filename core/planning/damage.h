#pragma once

#include "analysis/analysis.h"
#include "planning/priors.h"
#include "planning/sensitivity_file.h"

namespace tierscope {

/// What a sensitivity multiplies: the squared relative error, weighted where there is an importance matrix, and less
/// what cancels in the output where there is a calibration.
double squaredErrorOf(const Measurement& measurement);

/// Predicts how far the model's output moves, as a sum over tensors of sensitivity times squared error.
class DamageModel {
public:
    /// From priors alone.
    explicit DamageModel(const Model& model);
    /// Tensors that were not measured get their priors, brought to the scale of those that were.
    DamageModel(const Model& model, Sensitivities measured);

    /// Null for priors.
    const Sensitivities* measured() const { return m_measured ? &*m_measured : nullptr; }
    const Prior& priorOf(size_t tensor) const { return m_priors[tensor]; }
    /// Where the predictions come from, in a sentence.
    std::string basis() const;
    /// The basis, and whatever else makes the predictions less sure under these options.
    std::vector<std::string> notes(const PlanOptions& options) const;

    double damageOf(size_t tensor, const Tier& tier, const Measurement& measurement) const;
    /// NaN while a figure is missing.
    double damageOf(const Model& model, size_t tensor, const Plan& plan, const ModelFigures& figures) const;
    double damageOf(const Model& model, const Plan& plan, const ModelFigures& figures) const;

private:
    std::vector<Prior> m_priors;
    double m_priorScale = 1;
    std::optional<Sensitivities> m_measured;
    /// What each tensor's probes are multiplied by.
    std::vector<double> m_emphases;
};

using DamageModelPtr = std::shared_ptr<const DamageModel>;

} // namespace tierscope
