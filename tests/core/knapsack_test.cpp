#include "core/checks.h"
#include "planning/knapsack.h"

#include <random>

using namespace tierscope;

namespace {

using KnapsackItems = std::vector<std::vector<Knapsack::Option>>;

double leastByEnumeration(std::span<const std::vector<Knapsack::Option>> items, uint64_t budget)
{
    double least = items.empty() ? 0 : INFINITY;
    for (size_t option = 0; !items.empty() && option < items.front().size(); ++option) {
        if (const auto [cost, damage] = items.front()[option]; cost <= budget)
            least = std::min(least, damage + leastByEnumeration(items.subspan(1), budget - cost));
    }
    return least;
}

} // namespace

/// Sizes and sensitivities span thousands, and noise puts options off the convex hull or makes them useless.
TEST(KnapsackTest, solutionsAreWithinAThousandthOfEnumeration)
{
    std::mt19937 random(7);
    std::lognormal_distribution<double> spread(0, 2);
    std::lognormal_distribution<double> noise(0, 0.6);
    for (int round = 0; round < 300; ++round) {
        KnapsackItems items(1 + random() % 8);
        for (auto& options : items) {
            const double size = 1 + 100 * spread(random);
            const double sensitivity = spread(random);
            for (const double bits : {8.5, 2.6, 4.5, 4.5, 6.6})
                options.push_back(
                    {static_cast<uint64_t>(size * bits), sensitivity * noise(random) * std::pow(4, -bits)});
        }
        const Knapsack knapsack(items);
        const uint64_t budget = knapsack.leastCost() + random() % (knapsack.mostCost() - knapsack.leastCost() + 1);
        const Knapsack::Solution solution = knapsack.solve(budget);
        Knapsack::Option total;
        for (size_t item = 0; item < items.size(); ++item)
            total = {total.cost + items[item][solution.picks[item]].cost,
                     total.damage + items[item][solution.picks[item]].damage};
        ASSERT_EQ(solution.cost, total.cost);
        ASSERT_NEAR(solution.damage, total.damage, 1e-12 * total.damage);
        ASSERT_TRUE(total.cost <= budget);
        ASSERT_TRUE(total.damage <= leastByEnumeration(items, budget) * 1.001);
    }
}

TEST(KnapsackTest, aLumpIsTakenWhereGreedWouldPassItOver)
{
    const Knapsack knapsack(KnapsackItems{{{0, 2}, {1, 0}}, {{0, 100}, {100, 0}}});
    ASSERT_EQ(knapsack.solve(100).picks, (std::vector<size_t>{0, 1}));
    ASSERT_EQ(Knapsack(KnapsackItems()).solve(5).cost, 0U);
}
