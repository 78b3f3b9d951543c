#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tierscope {

/// Picks one option for each item, for the least damage within a total cost: branch and bound on the relaxation that
/// lets an item lie between two options. A greedy pass alone fails on a lump such as a tied embedding.
class Knapsack {
public:
    struct Option {
        uint64_t cost = 0;
        double damage = 0;
    };

    struct Solution {
        /// For each item, an index into its options.
        std::vector<size_t> picks;
        uint64_t cost = 0;
        double damage = 0;
    };

    /// Enough to prove the optimum for dozens of items. Thousands need little search, as each matters so little.
    static constexpr size_t kFullEffort = 3'000'000;

    /// Every item has an option, and every damage is finite.
    explicit Knapsack(const std::vector<std::vector<Option>>& items);

    uint64_t leastCost() const { return m_leastCost; }
    /// The cost of the least damage.
    uint64_t mostCost() const;
    /// A budget below leastCost() gives the cheapest options. `effort` bounds the steps looked at.
    Solution solve(uint64_t budget, size_t effort = kFullEffort) const;

private:
    struct Level : Option {
        size_t option = 0;
    };

    /// An edge of the lower convex hull of an item's levels.
    struct Step {
        uint32_t item = 0;
        uint16_t from = 0;
        uint16_t to = 0;
        uint64_t cost = 0;
        double gain = 0;

        double slope() const { return gain / static_cast<double>(cost); }
    };

    struct Branch;

    void addSteps(uint32_t item);
    double fill(Branch& branch, uint64_t budget, std::vector<uint16_t>& levels) const;

    /// For each item, the options that no other beats, by rising cost.
    std::vector<std::vector<Level>> m_levels;
    /// By falling gain per cost.
    std::vector<Step> m_steps;
    uint64_t m_leastCost = 0;
};

} // namespace tierscope
