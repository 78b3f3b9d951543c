#pragma once

#include "planning/damage.h"
#include "planning/knapsack.h"
#include "planning/mix.h"

namespace tierscope {

/// Measuring every mainstream tier of this many weights takes some seconds.
inline constexpr uint64_t kMostWeightsToFitExactly = 400'000'000;

/// What a fit may use unless told otherwise: no ternary, FP4 or FP8 tier, nor Q2_0 or Q1_0.
Tiers mainstreamTiers(const Model& model);

/// The tensors that automatic choices may change: those that some preset would, and so no tiny tables.
std::vector<size_t> fittableTensors(const Model& model, const PlanOptions& options);

/// Figures for these tiers: exact on a small model, and otherwise estimates.
TensorFigures measureTensor(const Model& model, Analysis& analysis, size_t index, const Tiers& tiers,
                            const PlanOptions& options, const Task& task);
/// The same for every tensor, with its planned tier too. A pinned tensor gets only that.
ModelFigures measureModel(const Model& model, Analysis& analysis, const Plan& plan, const Tiers& tiers,
                          const Task& task);

/// What a budget bounds.
struct SizeGauge {
    enum class Kind : uint8_t { Download, Memory };

    Kind kind = Kind::Download;
    /// For memory, of which the scarce side counts.
    Placement placement;
    /// For a download, as previewOf() takes it.
    std::filesystem::path output;

    uint64_t sizeOf(const Model& model, const Plan& plan) const;
};

/// No mix is as small as the budget.
class BudgetTooSmall : public Error {
public:
    BudgetTooSmall(const std::string& message, const std::string& brief)
        : Error(message)
        , m_brief(brief)
    {
    }

    /// The same without the file and the exact bytes, for someone who has the model and the goal before them.
    const char* brief() const { return m_brief.what(); }

private:
    std::runtime_error m_brief;
};

/// Finds the mix with the least predicted damage for a size. Pinned tensors keep their tiers.
class Fitter {
public:
    struct Point {
        uint64_t bytes = 0;
        double damage = 0;
    };

    /// Tiers without a figure in `figures` are passed over. With no `allowed` tiers, the mainstream ones and the
    /// source's own type are.
    Fitter(const Model& model, Plan start, const ModelFigures& figures, const DamageModel& damage, const Tiers& allowed,
           SizeGauge gauge);

    /// Never a byte over. An impossible budget is an Error that names the smallest size, which no preset with the same
    /// tiers, pins and options is below.
    Plan fit(uint64_t budget) const;
    /// The smallest mix with at most this predicted damage, if there is one.
    std::optional<Plan> fitWithin(double damage) const;
    /// From the smallest mix to the most faithful. Sizes after the first may be off by the bytes of some nodes.
    std::vector<Point> frontier(size_t points) const;
    /// The tensors that can take none of the allowed tiers.
    const Skips& skips() const { return m_skips; }

private:
    std::vector<std::vector<Knapsack::Option>> gatherOptions(const ModelFigures& figures, const DamageModel& damage,
                                                             const Tiers& allowed);
    Plan planOf(const Knapsack::Solution& solution) const;
    /// Nothing if the preset uses a tier that is not allowed.
    std::optional<Plan> planOf(const Preset& preset) const;
    /// For a budget below `smallest`, the size of the least payloads.
    Plan fitPreset(uint64_t budget, uint64_t smallest) const;

    const Model& m_model;
    Plan m_start;
    SizeGauge m_gauge;
    Tiers m_allowed;
    Skips m_skips;
    /// The free tensors, each with the tiers of its options.
    std::vector<std::pair<size_t, Tiers>> m_free;
    double m_fixedDamage = 0;
    Knapsack m_knapsack;
};

} // namespace tierscope
