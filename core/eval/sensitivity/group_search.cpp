#include "eval/sensitivity/group_search.h"

#include <algorithm>

namespace tierscope {
namespace {

/// Damage adds up only roughly, so a difference below this share of the whole is not believed.
constexpr double kLeastRemainder = 0.2;
constexpr size_t kHalvingsToACheck = 3;

} // namespace

double GroupSearch::expectedOf(const Group& group) const
{
    double sum = 0;
    for (const size_t tensor : group)
        sum += expected[tensor];
    return sum;
}

std::vector<GroupSearch::Share> GroupSearch::run(const std::vector<Group>& groups, size_t runs) const
{
    size_t used = 0;
    const auto counted = [&](const Group& group) {
        ++used;
        return measure(group);
    };
    std::vector<Share> shares;
    shares.reserve(std::max(runs, groups.size()));
    for (const Group& group : groups)
        shares.push_back({group, counted(group)});
    for (size_t halvings = 0; !shares.empty() && used < runs; ++halvings) {
        if (isEnough && halvings % kHalvingsToACheck == 0 && isEnough(shares))
            break;
        const auto worst = std::ranges::max_element(
            shares, {}, [](const Share& share) { return share.tensors.size() > 1 ? share.damage : -1; });
        if (worst->tensors.size() == 1)
            break;
        const auto middle = worst->tensors.begin() + static_cast<std::ptrdiff_t>(worst->tensors.size() / 2);
        Share measured{{worst->tensors.begin(), middle}};
        Share rest{{middle, worst->tensors.end()}};
        // Subtracting is more accurate for the larger part.
        if (expectedOf(measured.tensors) > expectedOf(rest.tensors))
            std::swap(measured, rest);
        measured.damage = counted(measured.tensors);
        rest.damage = worst->damage - measured.damage;
        if (const double least = kLeastRemainder * worst->damage; rest.damage < least)
            rest.damage = used < runs ? counted(rest.tensors) : least;
        *worst = std::move(measured);
        shares.push_back(std::move(rest));
    }
    return shares;
}

} // namespace tierscope
