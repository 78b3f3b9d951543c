#include "document/trade_off.h"

#include "actions/fit_mix.h"
#include "base/text.h"
#include "common/widgets.h"

namespace tierscope::ui {
namespace {

constexpr size_t kFrontierPoints = 160;

FitInputs inputsOf(const Document& document, const TradeOff& tradeOff)
{
    return {.model = document.sharedModel(),
            .plan = document.plan(),
            .allowed = tradeOff.allowed(),
            .damage = document.sharedDamage(),
            .gauge = tradeOff.gauge(),
            .figures = document.figures(),
            .cache = Cache::forThisUser()};
}

TradeOff::View viewOf(const FitInputs& inputs, const std::vector<Snapshot>& snapshots, const Task& task)
{
    using Kind = TradeOff::Mark::Kind;
    const Model& model = *inputs.model;
    const Fitter fitter(model, inputs.plan, inputs.figures, *inputs.damage, inputs.allowed, inputs.gauge);
    TradeOff::View view{fitter.frontier(kFrontierPoints)};
    const auto mark = [&](Kind kind, std::string_view name, const Plan& plan) {
        task.throwIfCancelled();
        // The figures hold for the plan's block size and importance. The compute type hardly changes an error.
        const PlanOptions& own = inputs.plan.options;
        const double damage = inputs.damage->damageOf(model, plan, inputs.figures);
        if (damage >= 0 && plan.options.blockSize == own.blockSize && plan.options.importance == own.importance
            && plan.options.activations == own.activations)
            view.marks.push_back({kind, qs(name), {inputs.gauge.sizeOf(model, plan), damage}, plan});
    };
    for (const Preset& preset : model.target().presets()) {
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
    connect(&document, &Document::figuresDropped, this, &TradeOff::dropView);
    connect(&document, &Document::stageChanged, this, [this] {
        if (m_waitingBudget && (!m_document.isAnalysing() || isReady()))
            fitTo(*m_waitingBudget);
        if (m_isStale)
            invalidate();
        if (m_view.frontier.empty())
            emit changed();
    });
}

bool TradeOff::isReady() const
{
    return hasFiguresToFit(m_document.model(), m_document.plan(), m_allowed, m_document.figures());
}

QString TradeOff::whyNoView() const
{
    if (m_document.stage() == AnalysisUpdate::Stage::Failed)
        return tr("The analysis has stopped.");
    return m_document.effort() == Focus::Effort::Paused && !isReady() ? tr("Resume the analysis to see the curve.")
                                                                      : tr("Estimating every tensor's error…");
}

void TradeOff::setWatched(bool isWatched)
{
    m_isWatched = isWatched;
    if (m_isStale)
        invalidate();
}

void TradeOff::setGauge(const SizeGauge& gauge)
{
    m_gauge = gauge;
    dropView();
}

void TradeOff::dropView()
{
    m_viewJob.cancel();
    m_view = {};
    emit changed();
    invalidate();
}

void TradeOff::setAllowed(Tiers tiers)
{
    m_allowed = std::move(tiers);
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
    m_fitJob.cancel();
    m_waitingBudget.reset();
    if (!isReady()) {
        emit m_document.noticed(tr("The fit will follow once every tensor has its estimates."));
        // The fit measures what it lacks, but need not race the analysis to it.
        if (m_document.isAnalysing()) {
            m_waitingBudget = bytes;
            return;
        }
    }
    const FitInputs inputs = inputsOf(m_document, *this);
    m_fitJob.start([inputs, bytes](const std::stop_token& stop) { return fitMix(inputs, bytes, {.stop = stop}); },
                   [this, inputs, bytes](Fitted fitted) {
                       // An edit that was made meanwhile, such as a pin, must not be lost.
                       if (inputs.plan != m_document.plan() || inputs.damage != m_document.sharedDamage())
                           return fitTo(bytes);
                       m_document.edit(tr("Fit to %1").arg(qs(formatBytes(bytes))), std::move(fitted.plan),
                                       fitted.skips);
                   },
                   m_document.reportFailure());
}

void TradeOff::adopt(const Mark& mark)
{
    if (mark.kind != Mark::Kind::Plan)
        m_document.edit(tr("Apply %1").arg(mark.name), mark.plan);
}

} // namespace tierscope::ui
