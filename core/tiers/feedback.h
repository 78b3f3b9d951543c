#pragma once

#include "tiers/codec.h"

#include <map>
#include <mutex>
#include <vector>

namespace tierscope {

/// The Hessian H = D + U Uᵀ, of a layer's inputs' mean products. An error e in a row of weights costs eᵀHe.
struct Covariance {
    /// D. Each is above zero.
    std::vector<float> diagonal;
    /// The columns of U: a multiple of kProductColumns.
    size_t directions = 0;
    /// U, with a row for each input.
    std::vector<float> factors;
    /// H is this many times D + U Uᵀ, which keeps their entries near 1.
    double scale = 1;
    /// H's trace, without the excess of the few inputs that dwarf the rest.
    double usualTrace = 0;

    size_t inputs() const { return diagonal.size(); }
    /// The diagonal of D + U Uᵀ.
    float meanSquare(size_t input) const;
    /// The sum of xᵀHx over the rows x.
    double energyOf(const float* values, size_t rows) const;
};

/// How to round a row so that weights still to come make up for the errors of those done, which is GPTQ on H. All that
/// the done ones leave behind is the carry s = Σ eᵢuᵢ, so a weight costs two sums as long as U is wide.
/// The weights that share a scale are rounded together: the groups that matter most first, and likewise within each.
struct FeedbackSchedule {
    /// Matrices with outputs in runs of this many, as [run][input][output], which is the order they are read in.
    static constexpr size_t kRun = 8;
    /// A schedule can be larger than the cache, so this many rows take each step together.
    static constexpr size_t kRowsAtOnce = 32;

    struct Step {
        size_t group = 0;
        /// Places in the group, in the order of rounding. All below is in this order.
        std::vector<uint16_t> order;
        /// From the carry to how far each weight should move.
        std::vector<float> shifts;
        /// For each weight, how far each later one moves for its error: GPTQ's rows of the Cholesky factor of H⁻¹.
        std::vector<float> compensations;
        /// From the errors to what they add to the carry.
        std::vector<float> carries;
    };

    size_t directions = 0;
    std::vector<Step> steps;
    /// By column, padded to whole groups: what an error there still costs once the later weights have compensated.
    std::vector<float> costs;
};

/// A covariance, with a schedule for each size of group that has been asked for. Any thread may use it.
class Feedback {
public:
    explicit Feedback(Covariance covariance)
        : m_covariance(std::move(covariance))
    {
    }

    const Covariance& covariance() const { return m_covariance; }
    /// `groupWeights` is a multiple of kProductColumns. The weights of a run are rounded as one, so they stay together.
    const FeedbackSchedule& schedule(size_t groupWeights, size_t runWeights = 1) const;
    /// About how much memory it holds, once it has been used.
    size_t bytes() const;

private:
    struct Slot {
        std::once_flag made;
        FeedbackSchedule schedule;
    };

    Covariance m_covariance;
    mutable std::mutex m_mutex;
    mutable std::map<std::pair<size_t, size_t>, Slot> m_slots;
};

} // namespace tierscope
