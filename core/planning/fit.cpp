#include "planning/fit.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "planning/preview.h"

#include <fmt/format.h>
#include <numeric>

namespace tierscope {
namespace {

constexpr size_t kFrontierEffort = Knapsack::kFullEffort / 15;

/// How far any preset goes with a tensor, and so how far a fit may.
enum class Latitude : uint8_t { None, Floats, Quantised };

std::vector<Latitude> latitudesOf(const Model& model, const PlanOptions& options)
{
    std::vector<Latitude> latitudes(model.tensors().size(), Latitude::None);
    for (const Preset& preset : model.target().presets()) {
        if (!preset.base || preset.base->codec()->traits().isFloat)
            continue;
        const std::vector<PresetChoice> choices = model.target().choose(preset, options);
        for (size_t index = 0; index < choices.size(); ++index) {
            if (const Tier* tier = choices[index].tier; tier && model.tensors()[index].isDecodable())
                latitudes[index] = std::max(latitudes[index],
                                            tier->codec()->traits().isFloat ? Latitude::Floats : Latitude::Quantised);
        }
    }
    return latitudes;
}

/// For a tensor that costs the budget nothing: the best at the usual bits for its kind, or else the smallest.
size_t usualOptionOf(const Tensor& tensor, const std::vector<Knapsack::Option>& options)
{
    const double bits = tensor.layer < 0 ? 8.5 : 4.5;
    const auto rank = [&](const Knapsack::Option& option) {
        return std::pair(std::max(bitsPerWeight(option.cost, tensor.weights()), bits), option.damage);
    };
    return static_cast<size_t>(std::ranges::min_element(options, {}, rank) - options.begin());
}

std::string waysToSaveMemory(const Model& model, const SizeGauge& gauge)
{
    if (gauge.kind != SizeGauge::Kind::Memory || !model.target().traits().takesPlacement)
        return {};
    const bool mayMoveExperts =
        gauge.placement.cpuExperts < kAllLayers && std::ranges::any_of(model.tensors(), isRouted, &Tensor::role);
    return fmt::format(" at {} tokens, so try a shorter context{}{}", gauge.placement.contextTokens,
                       gauge.placement.cacheType == CacheType::Half ? " or a smaller KV cache type" : "",
                       mayMoveExperts ? ", or the experts on the CPU" : "");
}

} // namespace

Tiers mainstreamTiers(const Model& model)
{
    Tiers tiers = model.tiers();
    std::erase_if(tiers, [](const Tier* tier) { return tier->kind != Tier::Kind::Mainstream; });
    return tiers;
}

std::vector<size_t> fittableTensors(const Model& model, const PlanOptions& options)
{
    const std::vector<Latitude> latitudes = latitudesOf(model, options);
    std::vector<size_t> tensors;
    for (size_t index = 0; index < latitudes.size(); ++index) {
        if (latitudes[index] != Latitude::None)
            tensors.push_back(index);
    }
    return tensors;
}

TensorFigures measureTensor(const Model& model, Analysis& analysis, size_t index, const Tiers& tiers,
                            const PlanOptions& options, const Task& task)
{
    Tiers fast = model.source().weights() <= kMostWeightsToFitExactly ? tiers : Tiers();
    std::erase_if(fast, [](const Tier* tier) { return tier->isGrid(); });
    if (model.tensors()[index].isAdjustable()) {
        while (!fast.empty() && analysis.refine(index, fast, options, task)) { }
        analysis.estimate(index, tiers, options, task);
    }
    return analysis.figuresOf(index, options);
}

ModelFigures measureModel(const Model& model, Analysis& analysis, const Plan& plan, const Tiers& tiers,
                          const Task& task)
{
    ModelFigures figures;
    double done = 0;
    for (size_t index = 0; index < plan.tensors.size(); ++index) {
        Tiers wanted = plan.tensors[index].pinned ? Tiers() : tiers;
        if (const Tier* planned = model.target().encodedTier(index, plan);
            planned && std::ranges::count(wanted, planned) == 0)
            wanted.push_back(planned);
        figures.push_back(
            std::make_shared<TensorFigures>(measureTensor(model, analysis, index, wanted, plan.options, task)));
        done += static_cast<double>(model.tensors()[index].weights());
        task.report(done / std::max(static_cast<double>(model.source().weights()), 1.0));
    }
    model.source().checkUnchanged();
    analysis.saveToCache();
    return figures;
}

uint64_t SizeGauge::sizeOf(const Model& model, const Plan& plan) const
{
    if (kind == Kind::Download)
        return previewOf(model, plan, output).download;
    uint64_t total = 0;
    for (const MemoryPart& part : model.target().memoryParts(plan, placement))
        total += part.side == model.target().scarceSide() ? part.bytes : 0;
    return total;
}

Fitter::Fitter(const Model& model, Plan start, const ModelFigures& figures, const DamageModel& damage,
               const Tiers& allowed, SizeGauge gauge)
    : m_model(model)
    , m_start(std::move(start))
    , m_gauge(std::move(gauge))
    , m_allowed(allowed.empty() ? mainstreamTiers(model) : allowed)
    , m_knapsack(gatherOptions(figures, damage, allowed))
{
}

std::vector<std::vector<Knapsack::Option>> Fitter::gatherOptions(const ModelFigures& figures, const DamageModel& damage,
                                                                 const Tiers& allowed)
{
    m_start.preset.clear();
    m_start.rules.clear();
    const bool isForMemory = m_gauge.kind == SizeGauge::Kind::Memory;
    if (isForMemory && m_model.target().traits().takesPlacement) {
        requirePlaceable(m_model, m_gauge.placement);
        m_start.placement = m_gauge.placement;
    }
    const Tiers& tiers = m_allowed;
    std::vector<size_t> columns;
    for (const Tier* tier : tiers)
        columns.push_back(m_model.indexOf(*tier));
    const uint64_t floatBytes = m_start.options.compute == Compute::Fp16 ? 2 : 4;
    const uint64_t alignment = isForMemory ? 1 : m_model.target().traits().alignment;

    std::vector<std::vector<Knapsack::Option>> items;
    const std::vector<Latitude> latitudes = latitudesOf(m_model, m_start.options);
    for (size_t index = 0; index < latitudes.size(); ++index) {
        if (latitudes[index] == Latitude::None || m_start.tensors[index].pinned || !figures[index])
            continue;
        const Tensor& tensor = m_model.tensors()[index];
        m_start.tensors[index] = {};
        std::vector<Knapsack::Option>& options = items.emplace_back();
        Tiers& offered = m_free.emplace_back(index, Tiers()).second;
        // Floats would cost such a layer its speed, for no gain that matters.
        const bool staysInteger = allowed.empty() && latitudes[index] == Latitude::Quantised
            && std::ranges::any_of(figures[index]->cells,
                                   [](const Cell& cell) { return cell.offer.isInteger && cell.offer.isAvailable(); });
        if (allowed.empty() && !m_model.target().encodedTier(index, m_start)
            && (!staysInteger || tensor.isQuantised())) {
            options.push_back({roundUp(tensor.bytes, alignment), 0});
            offered.push_back(nullptr);
        }
        for (size_t at = 0; at < tiers.size(); ++at) {
            const auto& [offer, measurement] = figures[index]->cells[columns[at]];
            const bool isFloat = tiers[at]->codec()->traits().isFloat;
            if (!measurement || !offer.isAvailable() || (isFloat ? staysInteger : latitudes[index] == Latitude::Floats))
                continue;
            // A tensor that holds NaN or infinity has no figures, and floats keep those as they are.
            const double harm =
                isFloat && std::isnan(measurement->mse) ? 0 : damage.damageOf(index, *tiers[at], *measurement);
            if (!std::isfinite(harm))
                continue;
            const bool expands = isForMemory && offer.expandsAtLoad;
            options.push_back({expands ? tensor.weights() * floatBytes : roundUp(offer.bytes, alignment), harm});
            offered.push_back(tiers[at]);
        }
        if (options.empty()) {
            m_skips.push_back({tensor.id, "left alone: it can take none of the allowed tiers"});
            items.pop_back();
            m_free.pop_back();
        } else if (isForMemory && !m_model.target().isOnScarceSide(index, m_gauge.placement)) {
            m_start.tensors[index].tier = offered[usualOptionOf(tensor, options)];
            items.pop_back();
            m_free.pop_back();
        }
    }
    for (size_t index = 0; index < m_start.tensors.size(); ++index) {
        if (const double harm = m_start.tensors[index].tier ? damage.damageOf(m_model, index, m_start, figures) : 0;
            harm > 0)
            m_fixedDamage += harm;
    }
    return items;
}

Plan Fitter::planOf(const Knapsack::Solution& solution) const
{
    Plan plan = m_start;
    for (size_t item = 0; item < m_free.size(); ++item)
        plan.tensors[m_free[item].first].tier = m_free[item].second[solution.picks[item]];
    return plan;
}

std::optional<Plan> Fitter::planOf(const Preset& preset) const
{
    Plan plan = m_start;
    applyPreset(m_model, preset, plan);
    plan.preset.clear();
    for (size_t index = 0; index < plan.tensors.size(); ++index) {
        if (m_start.tensors[index].pinned)
            plan.tensors[index] = m_start.tensors[index];
        else if (const Tier* tier = plan.tensors[index].tier; tier && std::ranges::count(m_allowed, tier) == 0)
            return std::nullopt;
    }
    return plan;
}

/// The least payloads need not make the smallest file, since each tier has its own nodes and tables.
Plan Fitter::fitPreset(uint64_t budget, uint64_t smallest) const
{
    std::optional<std::pair<uint64_t, Plan>> largest;
    std::optional<std::pair<uint64_t, PlanOptions>> otherwise;
    for (const Preset& preset : m_model.target().presets()) {
        std::optional<Plan> plan = planOf(preset);
        if (!plan)
            continue;
        const uint64_t size = m_gauge.sizeOf(m_model, *plan);
        if (plan->options != m_start.options) {
            if (!otherwise || size < otherwise->first)
                otherwise = {size, plan->options};
            continue;
        }
        smallest = std::min(smallest, size);
        if (size <= budget && (!largest || size > largest->first))
            largest = {size, std::move(*plan)};
    }
    if (largest)
        return largest->second;
    const std::string hint = otherwise && otherwise->first < smallest
        ? fmt::format(", and {} {} brings that down to {} bytes", computeOption().flag(),
                      computeOption().valueIn(otherwise->second), otherwise->first)
        : "";
    const std::string_view ofWhat = m_gauge.kind == SizeGauge::Kind::Memory ? " of memory" : "";
    const std::string ways = waysToSaveMemory(m_model, m_gauge);
    throw BudgetTooSmall(
        faultOf(m_model.source().mainFile(),
                fmt::format("no mix fits {} bytes{}; the smallest with these tiers and pins takes {} bytes ({}){}",
                            budget, ofWhat, smallest, formatBytes(smallest), hint + ways)),
        fmt::format("No mix fits the goal: the smallest with these tiers and pins takes {}{}{}.{}",
                    formatBytes(smallest), ofWhat, ways,
                    hint.empty() ? "" : " Other arithmetic, under Options, gives a smaller one."));
}

/// The knapsack knows padded payloads only. Headers and nodes come from laying out each answer, and they depend a
/// little on the answer, so the room is corrected until one fits.
Plan Fitter::fit(uint64_t budget) const
{
    Knapsack::Solution best = m_knapsack.solve(0, 0);
    const uint64_t smallest = m_gauge.sizeOf(m_model, planOf(best));
    if (smallest > budget)
        return fitPreset(budget, smallest);
    constexpr int roundsToFillUp = 4;
    uint64_t room = best.cost + (budget - smallest);
    for (int round = 0; room > best.cost; ++round) {
        Knapsack::Solution solution = m_knapsack.solve(room);
        if (solution.damage >= best.damage)
            break;
        const uint64_t size = m_gauge.sizeOf(m_model, planOf(solution));
        if (size > budget) {
            room =
                solution.cost - std::min(solution.cost, (size - budget) << std::clamp(round - roundsToFillUp, 0, 20));
            continue;
        }
        best = std::move(solution);
        const uint64_t wider = best.cost + (budget - size);
        if (wider <= room || round >= roundsToFillUp)
            break;
        room = wider;
    }
    return planOf(best);
}

std::optional<Plan> Fitter::fitWithin(double damage) const
{
    const auto isWithin = [&](const Knapsack::Solution& solution) { return solution.damage + m_fixedDamage <= damage; };
    Knapsack::Solution best = m_knapsack.solve(m_knapsack.mostCost(), kFrontierEffort);
    if (!isWithin(best))
        return std::nullopt;
    for (uint64_t tooFew = m_knapsack.leastCost(); best.cost > tooFew + best.cost / 2000;) {
        const uint64_t room = std::midpoint(tooFew, best.cost);
        if (Knapsack::Solution solution = m_knapsack.solve(room, kFrontierEffort); isWithin(solution))
            best = std::move(solution);
        else
            tooFew = room + 1;
    }
    return planOf(best);
}

std::vector<Fitter::Point> Fitter::frontier(size_t points) const
{
    const auto least = static_cast<double>(std::max<uint64_t>(m_knapsack.leastCost(), 1));
    const double range = static_cast<double>(m_knapsack.mostCost()) / least;
    const uint64_t smallest = m_gauge.sizeOf(m_model, planOf(m_knapsack.solve(0, 0)));
    std::vector<Point> curve;
    for (size_t point = 0; point < points; ++point) {
        const double room = least * std::pow(range, static_cast<double>(point) / static_cast<double>(points - 1));
        const Knapsack::Solution solution = m_knapsack.solve(static_cast<uint64_t>(std::ceil(room)), kFrontierEffort);
        const Point found{smallest + (solution.cost - m_knapsack.leastCost()), solution.damage + m_fixedDamage};
        if (curve.empty() || (found.bytes > curve.back().bytes && found.damage < curve.back().damage))
            curve.push_back(found);
    }
    return curve;
}

} // namespace tierscope
