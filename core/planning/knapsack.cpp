#include "planning/knapsack.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <queue>

namespace tierscope {
namespace {

constexpr double kCloseEnough = 1.0005;
/// Marks a level that a branch has fixed, so that no step starts from it.
constexpr uint16_t kFixedLevel = 0x8000;

} // namespace

struct Knapsack::Branch {
    std::vector<std::pair<uint32_t, uint16_t>> fixed;
    /// No solution in the branch has less damage.
    double bound = 0;
    /// The item of the first step that does not fit.
    std::optional<uint32_t> split;

    bool operator<(const Branch& other) const { return bound > other.bound; }
};

Knapsack::Knapsack(const std::vector<std::vector<Option>>& items)
{
    m_levels.reserve(items.size());
    std::vector<Level> all;
    for (const std::vector<Option>& options : items) {
        all.clear();
        for (const Option& option : options)
            all.push_back({option, all.size()});
        std::ranges::sort(all, {}, [](const Level& level) { return std::tie(level.cost, level.damage, level.option); });
        std::vector<Level>& levels = m_levels.emplace_back();
        for (const Level& level : all) {
            if (levels.empty() || level.damage < levels.back().damage)
                levels.push_back(level);
        }
        m_leastCost += levels.front().cost;
        addSteps(static_cast<uint32_t>(m_levels.size() - 1));
    }
    std::ranges::stable_sort(m_steps, std::greater(), &Step::slope);
}

void Knapsack::addSteps(uint32_t item)
{
    const std::vector<Level>& levels = m_levels[item];
    const auto stepOf = [&](size_t from, size_t to) {
        return Step{item, static_cast<uint16_t>(from), static_cast<uint16_t>(to), levels[to].cost - levels[from].cost,
                    levels[from].damage - levels[to].damage};
    };
    const size_t first = m_steps.size();
    for (size_t to = 1; to < levels.size(); ++to) {
        Step step = stepOf(to - 1, to);
        for (; m_steps.size() > first && step.slope() > m_steps.back().slope(); m_steps.pop_back())
            step = stepOf(m_steps.back().from, to);
        m_steps.push_back(step);
    }
}

uint64_t Knapsack::mostCost() const
{
    uint64_t cost = 0;
    for (const std::vector<Level>& levels : m_levels)
        cost += levels.back().cost;
    return cost;
}

/// Takes the steps that fit, best first. Sets the branch's bound and split, and returns the damage of `levels`.
double Knapsack::fill(Branch& branch, uint64_t budget, std::vector<uint16_t>& levels) const
{
    levels.assign(m_levels.size(), 0);
    uint64_t cost = m_leastCost;
    for (const auto& [item, level] : branch.fixed) {
        levels[item] = level | kFixedLevel;
        cost += m_levels[item][level].cost - m_levels[item].front().cost;
    }
    if (cost > budget)
        return branch.bound = INFINITY;
    // What the relaxation gains beyond this solution.
    double lead = 0;
    for (const Step& step : m_steps) {
        if (levels[step.item] != step.from)
            continue;
        if (step.cost <= budget - cost) {
            levels[step.item] = step.to;
            cost += step.cost;
            lead -= branch.split ? step.gain : 0;
        } else if (!branch.split) {
            branch.split = step.item;
            lead = step.gain * static_cast<double>(budget - cost) / static_cast<double>(step.cost);
        }
    }
    // Summed afresh: subtracting gains from the cheapest options' damage would lose a small result in rounding.
    double damage = 0;
    for (size_t item = 0; item < levels.size(); ++item) {
        levels[item] &= kFixedLevel - 1;
        damage += m_levels[item][levels[item]].damage;
    }
    branch.bound = damage - lead;
    return damage;
}

Knapsack::Solution Knapsack::solve(uint64_t budget, size_t effort) const
{
    budget = std::max(budget, m_leastCost);
    std::vector<uint16_t> best;
    std::vector<uint16_t> levels;
    Branch root;
    double least = fill(root, budget, best);
    std::priority_queue<Branch> open;
    open.push(root);
    for (size_t spent = 0; !open.empty() && open.top().bound * kCloseEnough < least && spent < effort;) {
        const Branch parent = open.top();
        open.pop();
        for (size_t level = 0; parent.split && level < m_levels[*parent.split].size(); ++level) {
            Branch child{parent.fixed};
            child.fixed.emplace_back(*parent.split, level);
            if (const double damage = fill(child, budget, levels); damage < least) {
                least = damage;
                best = levels;
            }
            spent += m_steps.size() + m_levels.size();
            if (child.bound < least)
                open.push(std::move(child));
        }
    }
    Solution solution{.damage = least};
    for (size_t item = 0; item < best.size(); ++item) {
        solution.picks.push_back(m_levels[item][best[item]].option);
        solution.cost += m_levels[item][best[item]].cost;
    }
    return solution;
}

} // namespace tierscope
