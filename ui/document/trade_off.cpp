#include "document/trade_off.h"

#include "base/text.h"
#include "common/widgets.h"
#include "document/trade_off_view.h"

namespace tierscope::ui {

TradeOff::TradeOff(Document& document, QObject* parent)
    : QObject(parent)
    , m_document(document)
{
    m_pause.setSingleShot(true);
    connect(&m_pause, &QTimer::timeout, this, &TradeOff::refresh);
    for (const auto signal : {&Document::planChanged, &Document::snapshotsChanged, &Document::figuresChanged})
        connect(&document, signal, this, &TradeOff::invalidate);
    connect(&document.scores(), &ScoreBook::changed, this, &TradeOff::invalidate);
    connect(&document, &Document::planChanged, this, &TradeOff::followGoal);
    connect(&document, &Document::planChanged, this, &TradeOff::refreshMarks);
    connect(&document, &Document::figuresDropped, this, &TradeOff::dropView);
    connect(&document, &Document::stageChanged, this, [this] {
        if (m_wanted && !m_fitJob.isRunning())
            startFit();
        if (m_isStale)
            invalidate();
        if (m_view.frontier.empty())
            emit changed();
    });
    m_gauge.placement = document.plan().placement.value_or(Placement());
    followGoal();
}

bool TradeOff::isReady() const
{
    return hasFiguresToFit(m_document.model(), m_document.plan(), m_allowed, m_document.figures());
}

FitInputs TradeOff::inputs() const
{
    return {.model = m_document.sharedModel(),
            .plan = m_document.plan(),
            .allowed = m_allowed,
            .damage = m_document.sharedDamage(),
            .gauge = m_gauge,
            .figures = m_document.figures()};
}

Goal TradeOff::goalAt(uint64_t bytes) const
{
    const std::vector<Fitter::Point>& frontier = m_view.frontier;
    if (m_kind != Goal::Kind::Quality || frontier.empty())
        return {m_kind == Goal::Kind::Quality ? Goal::Kind::Download : m_kind, bytes};
    const auto point = std::ranges::lower_bound(frontier.begin(), frontier.end() - 1, bytes, {}, &Fitter::Point::bytes);
    return {m_kind, bytes, QString::number(std::max(point->damage, 1e-9), 'g', 2).toDouble()};
}

Mix TradeOff::mixToFit() const
{
    FitInputs given = inputs();
    return {.model = given.model,
            .plan = std::move(given.plan),
            .placement = m_gauge.placement,
            .allowed = m_allowed,
            .damage = given.damage};
}

QString TradeOff::whyNoView() const
{
    if (m_document.stage() == AnalysisUpdate::Stage::Failed)
        return tr("The analysis has stopped.");
    return m_document.effort() == Focus::Effort::Paused && !isReady()
        ? tr("The curve follows once the analysis goes on.")
        : tr("Estimating every tensor's error…");
}

/// An undo or a saved plan may bring a goal of another kind.
void TradeOff::followGoal()
{
    const Plan& plan = m_document.plan();
    const bool isNew = std::exchange(m_followedGoal, plan.goal) != plan.goal;
    const bool isSameAsAsked = plan.placement && plan.placement->asAsked() == m_gauge.placement.asAsked();
    setKind(isNew && plan.goal ? plan.goal->kind : m_kind,
            isNew || isSameAsAsked || m_kind != Goal::Kind::Memory ? plan.placement.value_or(m_gauge.placement)
                                                                   : m_gauge.placement);
}

void TradeOff::setKind(Goal::Kind kind, const Placement& placement)
{
    const bool isMemory = kind == Goal::Kind::Memory;
    const bool changesSizes =
        isMemory != (m_kind == Goal::Kind::Memory) || (isMemory && placement.asAsked() != m_gauge.placement.asAsked());
    const bool isMoved = placement != m_gauge.placement;
    const bool changesKind = std::exchange(m_kind, kind) != kind;
    m_gauge = {isMemory ? SizeGauge::Kind::Memory : SizeGauge::Kind::Download, placement};
    if (changesSizes) {
        cancelFit();
        dropView();
    } else if (changesKind || isMoved) {
        emit changed();
    }
}

void TradeOff::dropView()
{
    m_viewJob.cancel();
    m_marksJob.cancel();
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
    if (!m_pause.isActive())
        m_pause.start(m_document.stage() == AnalysisUpdate::Stage::Idle || m_view.frontier.empty() ? 0 : 400);
}

void TradeOff::refresh()
{
    if (!m_viewJob.isRunning() && isReady()) {
        m_isStale = false;
        startView(m_viewJob, true);
    }
}

/// The plan's dot and the advice must not wait for the curves.
void TradeOff::refreshMarks()
{
    if (!m_marksJob.isRunning() && !m_view.frontier.empty() && isReady())
        startView(m_marksJob, false);
}

void TradeOff::startView(Job& job, bool withCurves)
{
    const ScoreBook& scores = m_document.scores();
    const auto markOf = [&](Mark::Kind kind, const QString& name, const Snapshot& mix) {
        const ScoreBook::Entry entry =
            scores.records().empty() ? ScoreBook::Entry() : scores.find(keyOf(m_document.model(), mix));
        return Mark{kind,
                    name,
                    {mix.file ? mix.file->bytes + totalSize(m_document.model().source().companions()) : 0},
                    mix.plan,
                    entry.isCurrent() ? std::optional(*entry.record) : std::nullopt};
    };
    std::vector<Mark> given;
    for (const Snapshot& snapshot : m_document.snapshots())
        given.push_back(markOf(snapshot.file ? Mark::Kind::Other : Mark::Kind::Snapshot, qs(snapshot.name), snapshot));
    given.push_back(markOf(Mark::Kind::Plan, tr("The plan"), {{}, m_document.plan()}));
    job.start(
        [inputs = inputs(), given, withCurves](const std::stop_token& stop) {
            View view = marksOf(inputs, given, {.stop = stop});
            if (withCurves)
                addCurves(inputs, view, {.stop = stop});
            return view;
        },
        [this, withCurves, plan = m_document.plan()](View view) {
            const bool isOutdated = plan != m_document.plan();
            if (withCurves) {
                m_view.frontier = std::move(view.frontier);
                m_view.unpinned = std::move(view.unpinned);
            }
            if (!withCurves || !isOutdated || m_view.marks.empty()) {
                m_view.marks = std::move(view.marks);
                m_view.measured = std::move(view.measured);
                m_view.advice = std::move(view.advice);
            }
            emit changed();
            if (isOutdated)
                refreshMarks();
            if (m_isStale)
                invalidate();
        },
        m_document.reportFailure());
}

void TradeOff::fitTo(Goal goal, int gesture)
{
    m_wanted = {goal, gesture};
    if (!isReady())
        emit m_document.noticed(tr("The fit will follow once every tensor has its estimates."));
    // A fit that is under way is finished first, or a steady drag would never see one.
    if (!m_fitJob.isRunning())
        startFit();
}

void TradeOff::cancelFit()
{
    m_fitJob.cancel();
    m_wanted.reset();
}

void TradeOff::startFit()
{
    // The fit measures what it lacks, but need not race the analysis to it.
    if (!m_wanted || (m_document.isAnalysing() && !isReady()))
        return;
    const FitInputs given = inputs();
    const auto asked = *m_wanted;
    m_fitJob.start(
        [given, asked](const std::stop_token& stop) {
            Goal goal = asked.first;
            Fitted fitted = goal.kind == Goal::Kind::Quality ? fitWithinLoss(given, goal.loss, {.stop = stop})
                                                             : fitMix(given, goal.bytes, {.stop = stop});
            if (goal.kind == Goal::Kind::Quality)
                goal.bytes = given.gauge.sizeOf(*given.model, fitted.plan);
            fitted.plan.goal = goal;
            return fitted;
        },
        [this, start = m_document.plan(), given, asked](Fitted fitted) {
            // An edit that was made meanwhile, such as a pin, must not be lost.
            if (start == m_document.plan() && given.damage == m_document.sharedDamage()) {
                if (m_wanted == asked)
                    m_wanted.reset();
                const Goal goal = asked.first;
                m_document.edit(goal.kind == Goal::Kind::Quality ? tr("Fit to a loss of %1").arg(goal.loss)
                                                                 : tr("Fit to %1").arg(qs(formatBytes(goal.bytes))),
                                std::move(fitted.plan), fitted.skips, asked.second);
            }
            startFit();
        },
        [this, asked](const QString& message) {
            if (m_wanted != asked)
                return startFit();
            m_wanted.reset();
            emit m_document.failed(message);
        });
}

void TradeOff::adopt(const Mark& mark)
{
    if (mark.kind != Mark::Kind::Plan)
        m_document.edit(tr("Apply %1").arg(mark.name), mark.plan);
}

} // namespace tierscope::ui
