#include "goal/verdict_bar.h"

#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "running/settings_dialog.h"
#include "running/workload_choice.h"

#include <QEvent>
#include <QHBoxLayout>
#include <QProgressBar>
#include <QPushButton>

namespace tierscope::ui {
namespace {

double secondsOf(std::span<const PipelineStep> steps)
{
    double seconds = 0;
    for (const PipelineStep& step : steps)
        seconds += step.seconds;
    return seconds;
}

} // namespace

VerdictBar::VerdictBar(TradeOff& tradeOff)
    : m_tradeOff(tradeOff)
    , m_document(tradeOff.document())
    , m_text(named(makeParagraph(), "verdict", tr("Where the plan stands")))
    , m_progress(named(new QProgressBar, "bestMixProgress", tr("Progress of the best mix")))
    , m_action(named(new QPushButton, "verdictAction", {}))
{
    m_progress->setRange(0, Progress::kSteps);
    m_progress->setTextVisible(false);
    m_progress->setFixedWidth(fontMetrics().averageCharWidth() * 36);
    setLook(m_action, Look::Compact);
    m_text->installEventFilter(this);
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(4, 0, 0, 0);
    layout->addWidget(m_text, 1);
    layout->addWidget(m_progress);
    layout->addWidget(m_action);
    connect(m_action, &QPushButton::clicked, this, &VerdictBar::act);
    connect(&m_document, &Document::previewChanged, this, &VerdictBar::showStanding);
    connect(&m_document.scores(), &ScoreBook::changed, this, &VerdictBar::showStanding);
    showStanding();
}

bool VerdictBar::eventFilter(QObject* /*watched*/, QEvent* event)
{
    if (event->type() == QEvent::Resize)
        fitHeight();
    return false;
}

/// A tool bar does not ask for a height at its width, and would make room for a narrow column of text.
void VerdictBar::fitHeight()
{
    const QRect lines = m_text->fontMetrics().boundingRect({0, 0, std::max(m_text->width(), window()->width() / 2), 0},
                                                           Qt::TextWordWrap, m_text->text());
    setFixedHeight(std::max(lines.height(), m_action->sizeHint().height()));
}

/// A plan's own calibration is kept, unless other data is chosen.
bool VerdictBar::needsCalibrating() const
{
    const WorkloadRequest& data = m_document.scores().workload;
    return !m_document.plan().options.isCalibrated() || !data.path.empty() || data.kind != Workload::Kind::Text;
}

PipelineRequest VerdictBar::requestFor(Goal goal) const
{
    const RunPreferences preferences = RunPreferences::remembered();
    const auto start = [given = startingFrom(m_tradeOff.mixToFit())](const NewCalibration& calibration) {
        Mix mix = given(calibration);
        if (calibration && mix.plan.options.isForGpu())
            mix.plan.options.compute = std::max(mix.plan.options.compute, mix.plan.options.usualCompute());
        return mix;
    };
    return {.start = start,
            .goal = goal.kind == Goal::Kind::Quality ? FitGoal{.loss = goal.loss}
                : goal.kind == Goal::Kind::Memory    ? FitGoal{.memory = goal.bytes}
                                                     : FitGoal{.download = goal.bytes},
            .run = runChoiceOf(m_document),
            .calibration = needsCalibrating() ? Need::IfPossible : Need::No,
            .scoring = Need::IfPossible,
            .evaluation = {preferences.baseline, preferences.speedBudget, utf8Of(m_document.scores().prompt)}};
}

void VerdictBar::makeBestMix(Goal goal, const Preliminary& first)
{
    m_tradeOff.cancelFit();
    // The analysis would take the cores, for figures that the calibration is about to replace.
    if (!m_job.isRunning())
        m_effortBefore = m_document.effort();
    m_document.setEffort(Focus::Effort::Paused);
    m_steps = stepsOf(m_document.model(), needsCalibrating(), availableThreads());
    m_done.clear();
    m_job.start(
        [this, request = requestFor(goal), first, goal, start = m_document.plan(),
         asksAbout = first || m_doesWithout ? nullptr : m_tradeOff.mixToFit().model](
            const std::stop_token& stop) -> std::function<void()> {
            const Task task = watchedTask(stop, [this](const Progress& progress) { showProgress(progress); });
            if (const std::optional<Error> missing = asksAbout ? whatSetUpWouldMend(*asksAbout, task) : std::nullopt)
                return [this, goal, why = *missing] { askToSetUp(goal, why); };
            const std::vector<std::string> notes = first ? first(task) : std::vector<std::string>();
            PipelineResult result = runPipeline(request, task);
            append(result.mix.notes, notes);
            result.mix.plan.goal = goal;
            if (goal.kind == Goal::Kind::Quality)
                result.mix.plan.goal->bytes = SizeGauge().sizeOf(*result.mix.model, result.mix.plan);
            std::optional<ScoredMixes> scored;
            if (result.evaluation)
                scored = withRecords(*result.mix.model, std::move(*result.evaluation));
            return [this, start, result = std::move(result), scored = std::move(scored)]() mutable {
                receive(start, std::move(result), std::move(scored));
            };
        },
        [](const std::function<void()>& finish) { finish(); },
        [this](const QString& message) {
            stop();
            emit m_document.failed(message);
        });
    emit m_document.succeeded();
    emit m_document.noticed({});
    m_progress->setValue(0);
    showProgress({});
}

void VerdictBar::askToSetUp(Goal goal, const Error& missing)
{
    stop();
    offerSetUp(
        *this, missing, [this, goal](const Preliminary& setUp) { makeBestMix(goal, setUp); },
        [this, goal] {
            m_doesWithout = true;
            makeBestMix(goal);
        });
}

void VerdictBar::stop()
{
    m_job.cancel();
    m_document.setEffort(m_effortBefore);
    showStanding();
}

void VerdictBar::receive(const Plan& start, PipelineResult result, std::optional<ScoredMixes> scored)
{
    Mix& mix = result.mix;
    m_unfinished = result.whyNotRun ? std::optional<Unfinished>({mix.plan, *result.whyNotRun}) : std::nullopt;
    // The preset that it was scored beside joins the comparison, in the same undoable step.
    const Evaluation::Result* rival =
        scored && scored->records.size() > 1 ? &scored->evaluation.results.back() : nullptr;
    const bool hasMeasured = mix.damage->measured() && !m_document.damage().measured();
    if (rival || hasMeasured)
        m_document.undoStack().beginMacro(tr("Best mix"));
    if (rival)
        m_document.addSnapshot(tr("Best mix"), {rival->name, rival->plan.value_or(Plan())});
    if (hasMeasured) {
        std::erase(mix.notes, mix.damage->basis());
        m_document.setDamage(tr("Best mix"), mix.damage);
    }
    const bool isOvertaken = !m_document.editFrom(start, tr("Best mix"), mix.plan, mix.skipped);
    if (rival || hasMeasured)
        m_document.undoStack().endMacro();
    if (isOvertaken) {
        mix.notes.push_back(
            utf8Of(tr("The mix changed meanwhile, so it stays, with Best mix's calibration if there is one.")));
        if (const std::optional<Goal>& moved = m_document.plan().goal; moved && moved != start.goal)
            m_tradeOff.fitTo(*moved);
    }
    if (scored) {
        append(mix.notes, scored->evaluation.failures);
        m_document.scores().add(std::move(*scored));
    }
    if (result.whyNotRun && !result.whyNotRun->needsSetUp())
        mix.notes.push_back(utf8Of(describe(*result.whyNotRun)));
    if (!mix.notes.empty())
        emit m_document.noticed(joinedLines(mix.notes));
    stop();
}

void VerdictBar::act()
{
    const Goal goal = m_document.plan().goal.value_or(Goal());
    if (m_job.isRunning())
        stop();
    else if (bytesOverGoal() > 0)
        m_tradeOff.fitTo(goal);
    else if (m_unfinished)
        askToSetUp(goal, m_unfinished->why);
}

uint64_t VerdictBar::bytesOverGoal() const
{
    const Plan& plan = m_document.plan();
    const bool isMemory = m_tradeOff.kind() == Goal::Kind::Memory;
    if (!plan.goal || plan.goal->kind == Goal::Kind::Quality || !m_document.isPreviewCurrent()
        || (plan.goal->kind == Goal::Kind::Memory) != isMemory)
        return 0;
    const uint64_t size =
        isMemory ? m_tradeOff.gauge().sizeOf(m_document.model(), plan) : m_document.preview()->download;
    return size - std::min(size, plan.goal->bytes);
}

void VerdictBar::showProgress(const Progress& progress)
{
    const auto current = std::ranges::find_if(
        m_steps, [&](const PipelineStep& step) { return progress.stage.startsWith(qs(step.name)); });
    if (current != m_steps.end() && progress.share >= 1)
        m_done.append(qs(current->name));
    QStringList steps;
    for (auto step = m_steps.begin(); step != m_steps.end(); ++step)
        steps.append(m_done.contains(qs(step->name)) ? qs(step->name) + " ✓"
                         : step == current           ? progress.stage + "…"
                                                     : qs(step->name));
    if (current == m_steps.end())
        steps.prepend((progress.stage.isEmpty() ? tr("Starting") : progress.stage) + "…");
    const double total = secondsOf(m_steps);
    const double done =
        current == m_steps.end() ? 0 : secondsOf({m_steps.begin(), current}) + progress.share * current->seconds;
    m_text->setText(tr("%1   ·   %2")
                        .arg(steps.join("  →  "),
                             progress.timeLeft.isEmpty() ? tr("about %1 left").arg(qs(formatDuration(total - done)))
                                                         : tr("%1 in this step").arg(progress.timeLeft)));
    setTone(m_text, Tone::Normal);
    m_progress->setValue(std::max(m_progress->value(), qRound(done / total * Progress::kSteps)));
    m_progress->show();
    m_action->setText(tr("Cancel"));
    m_action->setAccessibleName(tr("Cancel the best mix"));
    m_action->show();
    fitHeight();
}

void VerdictBar::showStanding()
{
    if (m_job.isRunning())
        return;
    QString text = m_document.verdict();
    QString action;
    setTone(m_text, text.isEmpty() ? Tone::Muted : Tone::Heading);
    if (const uint64_t over = bytesOverGoal()) {
        text = tr("The plan is %1 over the goal. Refitting keeps your pins, and takes that from the other tensors.")
                   .arg(qs(formatBytes(over)));
        action = tr("Refit");
        setTone(m_text, Tone::Normal);
    } else if (m_unfinished && m_document.plan().goal && givesSameModel(m_unfinished->plan, m_document.plan())) {
        const bool needsSetUp = m_unfinished->why.needsSetUp();
        if (!text.isEmpty())
            text += m_document.plan().options.isCalibrated()
                ? QString()
                : tr(" It is not calibrated for error feedback, which about halves the damage.");
        else if (needsSetUp && m_document.plan().options.isCalibrated())
            text = tr("Calibrated, and fitted to the goal. With %1 set up, Best mix also gives a score.")
                       .arg(qs(runtimeOf(m_document.model()).name));
        else if (needsSetUp)
            text = tr("Fitted to the goal. With %1 set up, Best mix also calibrates, which about halves the damage, "
                      "and gives a score.")
                       .arg(qs(runtimeOf(m_document.model()).name));
        else
            text = tr("Fitted to the goal, but the model could not be run, so there is no score.");
        action = needsSetUp ? tr("Set up…") : QString();
        setTone(m_text, Tone::Normal);
    } else if (const std::optional<Goal>& goal = m_document.plan().goal;
               text.isEmpty() && goal && goal->kind == Goal::Kind::Quality) {
        text = tr("This mix goes by the predicted loss, which is unchecked. Best mix scores it, and corrects it if it "
                  "misses.");
    } else if (text.isEmpty()) {
        const std::vector<PipelineStep> steps = stepsOf(m_document.model(), needsCalibrating(), availableThreads());
        text =
            (steps.size() > 2
                 ? tr("Set a goal and press Best mix. It calibrates, picks every tier and scores the result, in about "
                      "%1.")
                 : tr("This mix has no score yet. Best mix refits around your pins and scores beside the original, in "
                      "about %1."))
                .arg(qs(formatDuration(secondsOf(steps))));
    }
    m_text->setText(text);
    m_text->setToolTip(m_unfinished && !action.isEmpty() ? plainTooltip(qs(m_unfinished->why.what())) : QString());
    m_progress->hide();
    m_action->setText(action);
    m_action->setAccessibleName(action);
    m_action->setHidden(action.isEmpty());
    fitHeight();
}

} // namespace tierscope::ui
