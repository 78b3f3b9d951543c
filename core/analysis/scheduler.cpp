#include "analysis/scheduler.h"

#include "tasks/thread_pool.h"

#include <chrono>
#include <set>
#include <utility>

namespace tierscope {
namespace {

using Stage = AnalysisUpdate::Stage;

constexpr size_t kMostSelectedToRefine = 16;
constexpr std::chrono::milliseconds kUpdateInterval(60);

/// The work that one Focus calls for, in order.
class Agenda {
public:
    Agenda(const Model& model, const std::vector<size_t>& all, Focus focus, size_t threads)
        : m_model(model)
        , m_focus(std::move(focus))
    {
        if (m_focus.effort == Focus::Effort::Paused)
            return;
        Tiers refined = model.tiers();
        std::erase_if(refined, [this](const Tier* tier) { return !isRefined(*tier, m_focus.gridTiers); });
        const std::span selected(m_focus.selected.data(), std::min(m_focus.selected.size(), kMostSelectedToRefine));
        // Cautious figures for one thread, averaged over the codecs.
        double seconds = 0;
        for (const Tier* tier : refined)
            seconds += static_cast<double>(model.source().weights()) / (tier->isGrid() ? 25e6 : 250e6);
        const bool everything = m_focus.effort == Focus::Effort::Everything;

        for (const std::span<const size_t> tensors : {std::span<const size_t>(selected), {m_focus.visible}, {all}})
            m_steps.push_back({Stage::Estimating, {tensors.begin(), tensors.end()}, model.tiers()});
        if (everything || !model.source().isSampled())
            addRefining(selected, all, refined, everything || seconds < 60 * static_cast<double>(threads));
    }

    const PlanOptions& options() const { return m_focus.plan.options; }
    uint64_t generation() const { return m_focus.generation; }
    bool isFinished() const { return m_step == m_steps.size(); }

    /// Paused work is not done, and must not pass for done in the moment after it is resumed.
    Stage stage() const
    {
        if (m_focus.effort == Focus::Effort::Paused)
            return Stage::Estimating;
        return isFinished() ? Stage::Idle : m_steps[m_step].stage;
    }

    /// Steps for the few tensors in focus come before their stage's main step, and count as its start.
    double progress(const Analysis& analysis) const
    {
        if (isFinished() || m_steps[m_step].tensors.size() < m_model.tensors().size()
            || m_next == m_model.tensors().size())
            return 0;
        const size_t tensor = m_steps[m_step].tensors[m_next];
        const double current = analysis.refinedShare(tensor) * static_cast<double>(m_model.tensors()[tensor].weights());
        return (m_weightsDone + current) / std::max(static_cast<double>(m_model.source().weights()), 1.0);
    }

    /// Does a slice of work, and returns the tensor that it was for. Returns nothing once all is done.
    std::optional<size_t> work(Analysis& analysis, const Task& task)
    {
        for (; !isFinished(); ++m_step, m_next = 0, m_weightsDone = 0) {
            const Step& step = m_steps[m_step];
            for (; m_next < step.tensors.size(); ++m_next) {
                const size_t tensor = step.tensors[m_next];
                const Tiers tiers = tiersFor(step, tensor);
                if (step.stage == Stage::Refining ? analysis.refine(tensor, tiers, options(), task)
                                                  : analysis.estimate(tensor, tiers, options(), task))
                    return tensor;
                m_weightsDone += static_cast<double>(m_model.tensors()[tensor].weights());
            }
        }
        return std::nullopt;
    }

private:
    struct Step {
        Stage stage;
        std::vector<size_t> tensors;
        Tiers tiers;
        bool addsPlannedTier = false;
    };

    void addRefining(std::span<const size_t> selected, const std::vector<size_t>& all, const Tiers& tiers,
                     bool isForEveryCell)
    {
        m_steps.push_back({Stage::Refining, {selected.begin(), selected.end()}, tiers});
        for (const std::vector<size_t>* tensors : {&std::as_const(m_focus.visible), &all})
            m_steps.push_back({Stage::Refining, *tensors, isForEveryCell ? tiers : Tiers(), true});
    }

    Tiers tiersFor(const Step& step, size_t tensor) const
    {
        Tiers tiers = step.tiers;
        const Tier* planned = step.addsPlannedTier ? m_model.target().encodedTier(tensor, m_focus.plan) : nullptr;
        if (planned && std::ranges::count(tiers, planned) == 0)
            tiers.push_back(planned);
        return tiers;
    }

    const Model& m_model;
    Focus m_focus;
    std::vector<Step> m_steps;
    size_t m_step = 0;
    size_t m_next = 0;
    double m_weightsDone = 0;
};

} // namespace

Scheduler::Scheduler(ModelPtr model, Caching caching, size_t threads, std::function<void(AnalysisUpdate)> deliver)
    : m_model(std::move(model))
    , m_threads(threads)
    , m_deliver(std::move(deliver))
    , m_running(runOnPool([this, caching] { run(m_stop.get_token(), caching); }, Priority::Background))
{
}

Scheduler::~Scheduler()
{
    m_stop.request_stop();
    m_running.wait();
}

void Scheduler::setFocus(Focus focus)
{
    const std::scoped_lock lock(m_mutex);
    m_newFocus = std::move(focus);
    m_focusChanged.notify_one();
}

std::optional<Focus> Scheduler::takeFocus(const std::stop_token& stop, bool wait)
{
    std::unique_lock lock(m_mutex);
    if (wait)
        m_focusChanged.wait(lock, stop, [this] { return m_newFocus.has_value(); });
    return std::exchange(m_newFocus, std::nullopt);
}

void Scheduler::run(const std::stop_token& stop, Caching caching)
{
    Analysis analysis(m_model, caching);
    const Task task{m_threads, stop};
    const std::vector<size_t> order = readingOrder(m_model->tensors());
    std::unique_ptr<Agenda> agenda;
    std::set<size_t> changed;
    std::chrono::steady_clock::time_point lastDelivery;
    const auto deliver = [&] {
        AnalysisUpdate update{{}, agenda->generation(), agenda->stage(), agenda->progress(analysis)};
        for (const size_t tensor : std::exchange(changed, {}))
            update.figures.emplace_back(tensor,
                                        std::make_shared<TensorFigures>(analysis.figuresOf(tensor, agenda->options())));
        m_deliver(std::move(update));
        lastDelivery = std::chrono::steady_clock::now();
    };
    try {
        for (bool idle = true; !stop.stop_requested();) {
            if (std::optional<Focus> focus = takeFocus(stop, idle)) {
                const bool sendsAll =
                    !agenda || agenda->generation() != focus->generation || agenda->options() != focus->plan.options;
                agenda = std::make_unique<Agenda>(*m_model, order, std::move(*focus), m_threads);
                for (size_t tensor = 0; sendsAll && tensor < m_model->tensors().size(); ++tensor)
                    changed.insert(tensor);
                if (sendsAll) {
                    analysis.learnFromFits();
                    deliver();
                }
            } else if (idle) {
                continue;
            }
            const std::optional<size_t> tensor = agenda->work(analysis, task);
            idle = !tensor;
            if (tensor)
                changed.insert(*tensor);
            else
                analysis.saveToCache();
            if (idle || std::chrono::steady_clock::now() - lastDelivery > kUpdateInterval)
                deliver();
        }
    } catch (const std::exception& error) {
        if (!stop.stop_requested())
            m_deliver({.stage = Stage::Failed, .failure = error.what()});
    }
    analysis.saveToCache();
}

} // namespace tierscope
