#include "planning/advice.h"

#include "planning/fit.h"

#include <numbers>

namespace tierscope {
namespace {

/// Of the model's damage, and of a byte for each of its weights.
constexpr double kLeastDamageShare = 0.002;
constexpr double kLeastByteShare = 0.0002;
/// A saving that adds more of the model's damage than this is a leap and not a step, however many bytes it gives.
constexpr double kMostDamageShare = 0.2;

/// Lower is better for both kinds.
double rankOf(const Move& move)
{
    return move.damage / std::max(std::abs(move.bytes), 1.0);
}

void keepBest(std::vector<Move>& moves, size_t count)
{
    std::ranges::stable_sort(moves, {}, rankOf);
    std::vector<Move> best;
    for (auto move = moves.begin(); move != moves.end() && best.size() < count; ++move) {
        if (std::ranges::count(best, move->tensor, &Move::tensor) == 0)
            best.push_back(*move);
    }
    moves = std::move(best);
}

} // namespace

Advice adviseOn(const Model& model, const Plan& plan, const ModelFigures& figures, const DamageModel& damage,
                const Tiers& allowed, size_t count)
{
    const std::vector<size_t> tensors = fittableTensors(model, plan.options);
    // A small tensor of a model that has thousands matters less than any fixed share.
    const double scale = std::min(1.0, 50.0 / static_cast<double>(std::max<size_t>(tensors.size(), 1)));
    const double total = damage.damageOf(model, plan, figures);
    const double leastDamage = scale * kLeastDamageShare * total;
    const double leastBytes = scale * kLeastByteShare * static_cast<double>(model.source().mainWeights());
    const Tiers tiers = allowed.empty() ? mainstreamTiers(model) : allowed;
    Advice advice;
    for (const size_t index : tensors) {
        const double damageNow = damage.damageOf(model, index, plan, figures);
        const auto bytesNow = static_cast<double>(outcomeOf(model, index, plan).bytes);
        for (const Tier* tier : std::span(tiers).first(figures[index] ? tiers.size() : 0)) {
            const auto& [offer, measurement] = figures[index]->cells[model.indexOf(*tier)];
            if (!measurement || !offer.isAvailable())
                continue;
            const Move move{index, tier, static_cast<double>(offer.bytes) - bytesNow,
                            damage.damageOf(index, *tier, *measurement) - damageNow};
            if (move.bytes >= 0 && move.damage < -leastDamage)
                advice.upgrades.push_back(move);
            else if (move.bytes < -leastBytes && (move.damage <= kMostDamageShare * total || total == 0))
                advice.savings.push_back(move);
        }
    }
    keepBest(advice.upgrades, count);
    keepBest(advice.savings, count);
    return advice;
}

double usualWorthOfByte(const Model& model, double damage)
{
    return damage * 2 * std::numbers::ln2 * 8 / static_cast<double>(model.source().mainWeights());
}

} // namespace tierscope
