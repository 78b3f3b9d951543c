#pragma once

#include <functional>
#include <vector>

namespace tierscope {

/// Finds each tensor's damage in fewer runs than there are tensors.
struct GroupSearch {
    using Group = std::vector<size_t>;

    /// Tensors that were measured as one.
    struct Share {
        Group tensors;
        double damage = 0;
    };

    /// For each tensor, the damage that the priors expect. Only ratios matter.
    std::vector<double> expected;
    /// Runs the model with these tensors patched.
    std::function<double(const Group&)> measure;

    /// Is asked every few runs, if there is one.
    std::function<bool(const std::vector<Share>&)> isEnough;

    /// Measures each group, and spends the rest of the runs on halving those that hold the most damage. A run measures
    /// one half, and the other has what is left of the whole.
    std::vector<Share> run(const std::vector<Group>& groups, size_t runs) const;
    double expectedOf(const Group& group) const;
};

} // namespace tierscope
