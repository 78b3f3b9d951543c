#pragma once

#include "analysis/analysis.h"

#include <condition_variable>
#include <future>
#include <mutex>

namespace tierscope {

/// What the user is looking at, which decides what is computed next.
struct Focus {
    enum class Effort : uint8_t {
        Paused,
        /// Exact figures for the plan and the selection, and for every cell if that takes under a minute. A sampled
        /// source gets estimates only.
        Usual,
        Everything
    };

    Plan plan;
    std::vector<size_t> selected;
    std::vector<size_t> visible;
    /// The grid tiers that are on show. No others are made exact, unless they are in the plan.
    Tiers gridTiers;
    Effort effort = Effort::Usual;
    /// Raised by a listener that has dropped its figures, to be sent them all again. A focus that is replaced at once
    /// is never seen, so the options alone cannot tell.
    uint64_t generation = 0;
};

/// Whether a tier is made exact even where it is not planned.
inline bool isRefined(const Tier& tier, const Tiers& gridTiers)
{
    return !tier.isGrid() || std::ranges::count(gridTiers, &tier) > 0;
}

struct AnalysisUpdate {
    enum class Stage : uint8_t { Estimating, Refining, Idle, Failed };

    /// The figures that changed.
    std::vector<std::pair<size_t, std::shared_ptr<const TensorFigures>>> figures;
    /// That of the focus whose options they hold for.
    uint64_t generation = 0;
    Stage stage = Stage::Idle;
    /// Of the stage, from 0 to 1.
    double progress = 0;
    std::string failure;
};

/// Runs an Analysis in the background: estimates first, then exact figures, and within each what is in focus first.
class Scheduler {
public:
    /// `deliver` is called on the background thread, a few times a second at most.
    Scheduler(ModelPtr model, Caching caching, size_t threads, std::function<void(AnalysisUpdate)> deliver);
    /// Waits for the workers, and writes the cache.
    ~Scheduler();
    Scheduler(const Scheduler&) = delete;
    Scheduler& operator=(const Scheduler&) = delete;

    /// Returns at once. Work starts with the first call, and work already done is never lost to a later one.
    void setFocus(Focus focus);

private:
    void run(const std::stop_token& stop, Caching caching);
    std::optional<Focus> takeFocus(const std::stop_token& stop, bool wait);

    ModelPtr m_model;
    size_t m_threads;
    std::function<void(AnalysisUpdate)> m_deliver;
    std::mutex m_mutex;
    std::condition_variable_any m_focusChanged;
    std::optional<Focus> m_newFocus;
    std::stop_source m_stop;
    std::shared_future<void> m_running;
};

} // namespace tierscope
