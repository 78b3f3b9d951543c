#include "goal/verdict_bar.h"

#include "actions/set_up.h"
#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "running/settings_dialog.h"
#include "running/workload_choice.h"
#include "runtimes/onnx/python_environment.h"

#include <QEvent>
#include <QHBoxLayout>
#include <QMessageBox>
#include <QProgressBar>
#include <QPushButton>

namespace tierscope::ui {
namespace {

constexpr int kBarSteps = 1000;

double secondsOf(const std::vector<BestMixStep>& steps)
{
    double seconds = 0;
    for (const BestMixStep& step : steps)
        seconds += step.seconds;
    return seconds;
}

void setUpFor(const Model& model, const Task& task)
{
    const bool isGguf = &model.format() == &ggufFormat();
    task.beginStage("Setting up");
    if (const SetUp done = setUpRuntimes({isGguf, !isGguf}, {task.threads, task.stop}); !done.failure.empty())
        throw Error(done.failure);
}

} // namespace

VerdictBar::VerdictBar(TradeOff& tradeOff)
    : m_tradeOff(tradeOff)
    , m_document(tradeOff.document())
    , m_text(named(makeParagraph(), "verdict", tr("Where the plan stands")))
    , m_progress(named(new QProgressBar, "bestMixProgress", tr("Progress of the best mix")))
    , m_action(named(new QPushButton, "verdictAction", {}))
{
    m_progress->setRange(0, kBarSteps);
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

BestMixRequest VerdictBar::requestFor(uint64_t bytes) const
{
    const RunPreferences preferences = RunPreferences::remembered();
    return {m_tradeOff.inputsToFit(),
            bytes,
            runChoiceOf(m_document),
            {preferences.baseline, true, preferences.speedBudget, utf8Of(m_document.scores().prompt)}};
}

void VerdictBar::makeBestMix(uint64_t bytes, bool setsUpFirst)
{
    m_tradeOff.cancelFit();
    // The analysis would take the cores, for figures that the calibration is about to replace.
    if (!m_job.isRunning())
        m_effortBefore = m_document.effort();
    m_document.setEffort(Focus::Effort::Paused);
    const BestMixRequest request = requestFor(bytes);
    m_steps = stepsOf(request, availableThreads());
    m_step = qs(m_steps.front().name);
    m_timeLeft = {};
    m_job.start(
        [this, request, setsUpFirst](const std::stop_token& stop) {
            int shown = -1;
            const auto report = [&](double share) {
                if (const auto step = static_cast<int>(share * kBarSteps); step != std::exchange(shown, step))
                    Job::post(stop, [this, share] { showProgress(share); });
            };
            const auto begin = [&](const std::string& step) {
                shown = -1;
                Job::post(stop, [this, step] {
                    m_step = qs(step);
                    // A step that the cache answers says nothing of the next one's pace.
                    m_timeLeft = {};
                    showProgress(static_cast<double>(m_progress->value()) / kBarSteps);
                });
            };
            const Task task{.stop = stop, .progress = report, .stage = begin};
            if (setsUpFirst)
                setUpFor(*request.fit.model, task);
            return tierscope::makeBestMix(request, task);
        },
        [this, start = m_document.plan(), goal = Goal{m_tradeOff.kind(), bytes}](BestMix result) {
            receive(start, goal, std::move(result));
        },
        [this](const QString& message) {
            stop();
            emit m_document.failed(message);
        });
    emit m_document.noticed({});
    showProgress(0);
}

void VerdictBar::stop()
{
    m_job.cancel();
    m_document.setEffort(m_effortBefore);
    showStanding();
}

void VerdictBar::receive(const Plan& start, Goal goal, BestMix result)
{
    result.fitted.plan.goal = goal;
    m_unscored = result.evaluation
        ? std::nullopt
        : std::optional<Unscored>({result.fitted.plan, qs(result.whyNotRun), result.lacksRuntime});
    m_document.editFrom(start, tr("Best mix"), std::move(result.fitted.plan), result.fitted.skips);
    if (result.evaluation) {
        append(result.notes, result.evaluation->failures);
        m_document.scores().add(std::move(*result.evaluation));
    }
    if (!result.lacksRuntime && !result.whyNotRun.empty())
        result.notes.push_back(result.whyNotRun);
    if (!result.notes.empty())
        emit m_document.noticed(joinedLines(result.notes));
    stop();
}

void VerdictBar::offerSetUp()
{
    const QString offer = &m_document.model().format() == &ggufFormat()
        ? tr("Running a GGUF model needs llama.cpp. Download it from conda-forge, and build Tierscope's helper for it?")
        : qs(environmentOffer());
    auto* question = new QMessageBox(QMessageBox::Question, tr("Set up"), offer, QMessageBox::Cancel, window());
    question->setTextFormat(Qt::PlainText);
    question->setAttribute(Qt::WA_DeleteOnClose);
    QPushButton* download = question->addButton(tr("Download"), QMessageBox::AcceptRole);
    question->setDefaultButton(download);
    connect(download, &QPushButton::clicked, this,
            [this, goal = m_document.plan().goal.value_or(Goal())] { makeBestMix(goal.bytes, true); });
    question->open();
}

void VerdictBar::act()
{
    if (m_job.isRunning())
        stop();
    else if (const std::optional<Goal>& goal = m_document.plan().goal; goal && bytesOverGoal() > 0)
        m_tradeOff.fitTo(goal->bytes);
    else
        offerSetUp();
}

uint64_t VerdictBar::bytesOverGoal() const
{
    const Plan& plan = m_document.plan();
    const bool isMemory = m_tradeOff.kind() == Goal::Kind::Memory;
    if (!plan.goal || !m_document.isPreviewCurrent() || (plan.goal->kind == Goal::Kind::Memory) != isMemory)
        return 0;
    const uint64_t size =
        isMemory ? m_tradeOff.gauge().sizeOf(m_document.model(), plan) : m_document.preview()->download;
    return size - std::min(size, plan.goal->bytes);
}

void VerdictBar::showProgress(double share)
{
    QStringList steps;
    const auto current = std::ranges::find(m_steps, utf8Of(m_step), &BestMixStep::name);
    for (auto step = m_steps.begin(); step != m_steps.end(); ++step)
        steps.append(qs(step->name) + (step == current ? "…" : step < current && current != m_steps.end() ? " ✓" : ""));
    if (current == m_steps.end())
        steps.prepend(m_step + "…");
    const std::string left = m_timeLeft.at(share);
    m_text->setText(tr("%1   ·   %2")
                        .arg(steps.join("  →  "),
                             left.empty() || share < 0.05
                                 ? tr("about %1 left").arg(qs(formatDuration(secondsOf(m_steps) * (1 - share))))
                                 : qs(left)));
    setTone(m_text, Tone::Normal);
    m_progress->setValue(qRound(share * kBarSteps));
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
    QString text = m_document.scores().verdictFor(m_document.plan());
    QString action;
    setTone(m_text, text.isEmpty() ? Tone::Muted : Tone::Heading);
    if (const uint64_t over = bytesOverGoal()) {
        text = tr("The plan is %1 over the goal. Refitting keeps your pins, and takes that from the other tensors.")
                   .arg(qs(formatBytes(over)));
        action = tr("Refit");
        setTone(m_text, Tone::Normal);
    } else if (text.isEmpty() && m_unscored && m_document.plan().goal
               && givesSameModel(m_unscored->plan, m_document.plan())) {
        text = m_unscored->lacksRuntime
            ? tr("Fitted to the goal. With %1 set up, Best mix also calibrates, which about halves the damage, and "
                 "gives a score.")
                  .arg(qs(runtimeOf(m_document.model()).name))
            : tr("Fitted to the goal, but the model could not be run, so there is no score.");
        action = m_unscored->lacksRuntime ? tr("Set up…") : QString();
        setTone(m_text, Tone::Normal);
    } else if (text.isEmpty()) {
        const std::vector<BestMixStep> steps = stepsOf(
            {{m_document.sharedModel(), m_document.plan()}, 0, {m_document.scores().workload}}, availableThreads());
        text =
            (steps.size() > 2
                 ? tr("Set a goal and press Best mix. It calibrates, fits and scores beside the original, in about %1.")
                 : tr("This mix has no score yet. Best mix refits around your pins and scores beside the original, in "
                      "about %1."))
                .arg(qs(formatDuration(secondsOf(steps))));
    }
    m_text->setText(text);
    m_text->setToolTip(m_unscored && !action.isEmpty() ? plainTooltip(m_unscored->why) : QString());
    m_progress->hide();
    m_action->setText(action);
    m_action->setAccessibleName(action);
    m_action->setHidden(action.isEmpty());
    fitHeight();
}

} // namespace tierscope::ui
