#include "planning/damage.h"

#include "base/text.h"

#include <fmt/format.h>
#include <ranges>

namespace tierscope {
namespace {

double sensitivityOf(const Probe& probe)
{
    return probe.damage / probe.error;
}

/// Damage is not always linear in the error, so between two probes it follows the power law that joins them.
double sensitivityAt(const std::vector<Probe>& probes, const Tier& tier, double error)
{
    if (const auto own = std::ranges::find(probes, &tier, &Probe::tier); own != probes.end())
        return sensitivityOf(*own);
    const auto above = std::ranges::upper_bound(probes, error, {}, &Probe::error);
    if (above == probes.begin() || above == probes.end())
        return sensitivityOf(above == probes.begin() ? probes.front() : probes.back());
    const Probe& below = *std::prev(above);
    const double share = std::log(error / below.error) / std::log(above->error / below.error);
    return sensitivityOf(below) * std::pow(sensitivityOf(*above) / sensitivityOf(below), share);
}

/// Under 3 bits, errors are too large for the layers to stay linear, and damage outgrows them.
double excessOf(double squaredRelativeError)
{
    return 1 + 6 * std::max(squaredRelativeError - 0.03, 0.0);
}

/// A language model is measured on short passages, in which attention has little to look back at. On whole pages of
/// prose and code, SmolLM2-1.7B's fits are 2 to 8% better if it counts this much more. The sum stays as it was
/// measured.
std::vector<double> emphasesOf(const Model& model, const Sensitivities& measured)
{
    constexpr double attention = 1.5;
    std::vector<double> emphases(model.tensors().size(), 1);
    if (measured.metric != kTokenMetric)
        return emphases;
    double before = 0;
    double after = 0;
    for (size_t index = 0; index < emphases.size(); ++index) {
        const Role role = model.tensors()[index].role;
        emphases[index] = role >= Role::AttentionQkv && role <= Role::AttentionOther ? attention : 1;
        if (const std::vector<Probe>& probes = measured.tensors[index].probes; !probes.empty()) {
            before += probes.front().damage;
            after += probes.front().damage * emphases[index];
        }
    }
    for (double& emphasis : emphases)
        emphasis *= after > 0 ? before / after : 1;
    return emphases;
}

} // namespace

double squaredErrorOf(const Measurement& measurement)
{
    for (const double error : {measurement.uncancelledError, measurement.weightedError}) {
        if (!std::isnan(error))
            return error * error;
    }
    return measurement.relativeError * measurement.relativeError;
}

DamageModel::DamageModel(const Model& model)
    : m_priors(priorsOf(model))
{
}

DamageModel::DamageModel(const Model& model, Sensitivities measured)
    : m_priors(priorsOf(model))
    , m_measured(std::move(measured))
    , m_emphases(emphasesOf(model, *m_measured))
{
    double logRatios = 0;
    double count = 0;
    for (size_t index = 0; index < m_priors.size(); ++index) {
        if (const std::vector<Probe>& probes = m_measured->tensors[index].probes;
            !probes.empty() && probes.size() <= 2) {
            logRatios +=
                std::log(probes.front().damage / (m_priors[index].perSquaredRelativeError * kUsualFourBitError));
            ++count;
        }
    }
    m_priorScale = std::exp(logRatios / std::max(count, 1.0));
}

std::string DamageModel::basis() const
{
    if (!m_measured)
        return "Damage is predicted from priors by role and depth, not from this model's outputs; measuring its "
               "sensitivities gives a better mix.";
    return fmt::format("Damage is predicted {}, from a {} measurement on {}.", m_measured->metric,
                       m_measured->isThorough ? "thorough" : "quick", m_measured->workload);
}

std::vector<std::string> DamageModel::notes(const PlanOptions& options) const
{
    std::vector<std::string> notes{basis()};
    const auto hasNoise = [&](size_t tensor) { return options.importance->roundingNoise(tensor, false) > 0; };
    if (options.isCalibrated() && std::ranges::none_of(std::views::iota(size_t{0}, m_priors.size()), hasNoise))
        notes.emplace_back("The calibration has no record of how a device rounds the layers' inputs, so that is not "
                           "priced; a new one has.");
    if (!m_measured)
        return notes;
    std::ranges::copy(m_measured->notes, std::back_inserter(notes));
    if (m_measured->importance.empty() && options.importance)
        notes.push_back(fmt::format("The sensitivities were measured without {}, so they fit less well here.",
                                    options.isCalibrated() ? "a calibration" : "an importance matrix"));
    else if (!m_measured->importance.empty()
             && (!options.importance || m_measured->isCalibrated != options.isCalibrated()))
        notes.push_back(fmt::format("The sensitivities were measured with the {} {}, and fit best with it.",
                                    m_measured->isCalibrated ? "calibration" : "importance matrix",
                                    m_measured->importance));
    return notes;
}

double DamageModel::damageOf(size_t tensor, const Tier& tier, const Measurement& measurement) const
{
    const double error = squaredErrorOf(measurement);
    if (!(error > 0))
        return error;
    const Prior& prior = m_priors[tensor];
    const double plain = measurement.relativeError * measurement.relativeError;
    double linear = m_priorScale * prior.damageOf(measurement);
    double damage = linear * excessOf(plain);
    if (m_measured && !m_measured->tensors[tensor].probes.empty()) {
        const std::vector<Probe>& probes = m_measured->tensors[tensor].probes;
        linear = m_emphases[tensor] * error * sensitivityOf(probes.front());
        damage = m_emphases[tensor] * error * sensitivityAt(probes, tier, error);
        if (const Probe& last = probes.back(); last.tier != &tier && error > last.error)
            damage *= excessOf(plain) / excessOf(plain * last.error / error);
    }
    // Probes are run in floats, so they hold none of the device's rounding.
    return damage
        + (prior.perLogitNoise > 0 ? prior.perLogitNoise * measurement.roundingMse
                                   : linear * measurement.roundingShare());
}

double DamageModel::damageOf(const Model& model, size_t tensor, const Plan& plan, const ModelFigures& figures) const
{
    const Tier* tier = model.target().encodedTier(tensor, plan);
    if (!tier || !model.tensors()[tensor].isAdjustable())
        return 0;
    if (!figures[tensor])
        return NAN;
    const std::optional<Measurement>& measurement = figures[tensor]->cells[model.indexOf(*tier)].measurement;
    if (!measurement)
        return NAN;
    // A tensor that holds NaN has no figures, and only float tiers, which do next to no harm.
    return std::isnan(measurement->mse) ? 0 : damageOf(tensor, *tier, *measurement);
}

double DamageModel::damageOf(const Model& model, const Plan& plan, const ModelFigures& figures) const
{
    double total = 0;
    for (size_t tensor = 0; tensor < plan.tensors.size(); ++tensor)
        total += damageOf(model, tensor, plan, figures);
    return total;
}

} // namespace tierscope
