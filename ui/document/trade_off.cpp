#include "document/trade_off.h"

#include "base/text.h"
#include "common/widgets.h"

namespace tierscope::ui {
namespace {

constexpr size_t kFrontierPoints = 160;

/// All that a background job reads.
struct FitInputs {
    ModelPtr model;
    Plan plan;
    Rows rows;
    DamageModelPtr damage;
    Tiers allowed;
    Measure measure;

    Fitter fitter() const { return {*model, plan, rows, *damage, allowed, measure}; }
};

FitInputs inputsOf(const Document& document, const TradeOff& tradeOff)
{
    return {document.sharedModel(),  document.plan(),    document.rows(),
            document.sharedDamage(), tradeOff.allowed(), tradeOff.measure()};
}

TradeOff::View viewOf(const FitInputs& inputs, const std::vector<Snapshot>& snapshots, const Task& task)
{
    using Kind = TradeOff::Mark::Kind;
    const Model& model = *inputs.model;
    TradeOff::View view{inputs.fitter().frontier(kFrontierPoints)};
    const auto mark = [&](Kind kind, std::string_view name, const Plan& plan) {
        task.throwIfCancelled();
        // The rows hold for the plan's block size and importance. The compute type hardly changes an error.
        const PlanOptions& own = inputs.plan.options;
        const double damage = inputs.damage->damageOf(model, plan, inputs.rows);
        if (damage >= 0 && plan.options.blockSize == own.blockSize && plan.options.importance == own.importance)
            view.marks.push_back({kind, qs(name), {inputs.measure.sizeOf(model, plan), damage}, plan});
    };
    for (const Preset& preset : model.presets()) {
        Plan plan{{}, inputs.plan.options};
        applyPreset(model, preset, plan);
        mark(Kind::Preset, preset.name, plan);
    }
    for (const Snapshot& snapshot : snapshots)
        mark(Kind::Snapshot, snapshot.name, snapshot.plan);
    mark(Kind::Plan, "Plan", inputs.plan);
    return view;
}

} // namespace

TradeOff::TradeOff(Document& document, QObject* parent)
    : QObject(parent)
    , m_document(document)
{
    m_pause.setSingleShot(true);
    connect(&m_pause, &QTimer::timeout, this, &TradeOff::refresh);
    for (const auto signal : {&Document::planChanged, &Document::snapshotsChanged, &Document::figuresChanged})
        connect(&document, signal, this, &TradeOff::invalidate);
    connect(&document, &Document::stageChanged, this, [this] {
        if (m_waitingBudget && isReady())
            fitTo(*std::exchange(m_waitingBudget, std::nullopt));
        if (m_isStale)
            invalidate();
    });
}

bool TradeOff::isReady() const
{
    const bool wantsSlowTiers =
        std::ranges::any_of(m_allowed, [](const Tier* tier) { return tier->use == Tier::Use::Grid; });
    if (wantsSlowTiers && m_document.stage() != AnalysisUpdate::Stage::Idle)
        return false;
    return std::ranges::all_of(m_document.readingOrder(), [this](size_t index) {
        return !m_document.tensor(index).isDecodable() || (m_document.row(index) && m_document.row(index)->statistics);
    });
}

void TradeOff::setWatched(bool isWatched)
{
    m_isWatched = isWatched;
    if (m_isStale)
        invalidate();
}

void TradeOff::setMeasure(const Measure& measure)
{
    m_measure = measure;
    m_viewJob.cancel();
    m_view = {};
    emit changed();
    invalidate();
}

void TradeOff::setAllowed(Tiers tiers)
{
    m_allowed = std::move(tiers);
    m_document.setWantedTiers(m_allowed);
    invalidate();
}

void TradeOff::invalidate()
{
    m_isStale = true;
    if (m_isWatched && !m_pause.isActive())
        m_pause.start(m_document.stage() == AnalysisUpdate::Stage::Idle || m_view.frontier.empty() ? 0 : 300);
}

void TradeOff::refresh()
{
    if (!isReady() || m_viewJob.isRunning())
        return;
    m_isStale = false;
    m_viewJob.start([inputs = inputsOf(m_document, *this), snapshots = m_document.snapshots()](
                        const std::stop_token& stop) { return viewOf(inputs, snapshots, {.stop = stop}); },
                    [this](View view) {
                        m_view = std::move(view);
                        emit changed();
                        if (m_isStale)
                            invalidate();
                    },
                    m_document.reportFailure());
}

void TradeOff::fitTo(uint64_t bytes)
{
    if (!isReady()) {
        m_waitingBudget = bytes;
        emit m_document.noticed(tr("The fit will follow once every tensor has its estimates."));
        return;
    }
    m_fitJob.start(
        [inputs = inputsOf(m_document, *this), bytes](const std::stop_token&) {
            const Fitter fitter = inputs.fitter();
            return std::pair(fitter.fit(bytes), fitter.skips());
        },
        [this, bytes, start = m_document.plan()](std::pair<Plan, Skips> result) {
            // An edit that was made meanwhile, such as a pin, must not be lost.
            if (start != m_document.plan())
                return fitTo(bytes);
            m_document.edit(tr("Fit to %1").arg(qs(formatBytes(bytes))), std::move(result.first), result.second);
        },
        m_document.reportFailure());
}

void TradeOff::adopt(const Mark& mark)
{
    if (mark.kind != Mark::Kind::Plan)
        m_document.edit(tr("Apply %1").arg(mark.name), mark.plan);
}

} // namespace tierscope::ui
