#include "window/ladder_page.h"

#include "actions/ladder.h"
#include "base/text.h"
#include "common/widgets.h"
#include "running/settings_dialog.h"
#include "running/workload_choice.h"

#include <QFileDialog>
#include <QGridLayout>
#include <QLineEdit>
#include <QProgressBar>
#include <QPushButton>
#include <QRegularExpression>

namespace tierscope::ui {
namespace {

/// A comma between digits is a decimal one, and a unit stays with its number.
std::vector<std::string> sizesIn(const QString& text)
{
    static const QRegularExpression between(R"(\s*(?:;|,(?!\d)|(?<!\d),|(?<=[^\d\s.,])\s+|\s+(?=[Ii]?[Qq]\d|\d))\s*)");
    std::vector<std::string> sizes;
    for (const QString& size : text.split(between, Qt::SkipEmptyParts))
        sizes.push_back(utf8Of(size));
    return sizes;
}

QString summaryOf(const Ladder& ladder)
{
    QStringList lines{QObject::tr("Wrote a README with the table and the load lines, and these:")};
    for (const Rung& rung : ladder.rungs)
        lines.append(pathText(rung.files.front().path) + ", " + qs(formatBytes(rung.bytes))
                     + (rung.damage >= 0 ? ", " + qs(rung.metric + ' ' + formatFigure(rung.damage)) : QString()));
    return (lines.join('\n') + '\n' + joinedLines(ladder.notes)).trimmed();
}

} // namespace

LadderPage::LadderPage(TradeOff& tradeOff)
    : m_tradeOff(tradeOff)
    , m_sizes(named(new QLineEdit, "ladderSizes", tr("The ladder's sizes")))
    , m_folder(named(new QLineEdit, "ladderFolder", tr("The folder to write to")))
    , m_message(named(makeParagraph(), "ladderMessage", tr("Ladder status")))
    , m_progress(named(new QProgressBar, "ladderProgress", tr("Ladder progress")))
    , m_start(named(new QPushButton(tr("Make the ladder")), "startLadder", tr("Make the ladder")))
    , m_close(named(new QPushButton, "closeLadder", tr("Stop or close")))
{
    const Model& model = tradeOff.document().model();
    const std::filesystem::path& namesake = model.source().namesake();
    m_sizes->setText(joinedLines(usualLadderSizes(model)).replace('\n', ", "));
    m_sizes->setToolTip(plainTooltip(tr("Sizes such as 4.5 GB, or presets' names for their sizes.")));
    m_folder->setText(
        pathText((model.source().isSynthetic() ? pathOf(QDir::homePath()) : namesake.parent_path()) / namesake.stem())
        + "-ladder");
    m_progress->setTextVisible(false);
    setLook(m_start, Look::Primary);
    auto* browse = named(new QPushButton(tr("Browse…")), "browseLadder", tr("Browse"));
    auto* buttons = new QHBoxLayout;
    buttons->addStretch();
    buttons->addWidget(m_close);
    buttons->addWidget(m_start);
    auto* layout = new QGridLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(10);
    layout->addWidget(makeLabel(tr("Sizes"), Tone::Heading), 0, 0);
    layout->addWidget(m_sizes, 0, 1, 1, 2);
    layout->addWidget(makeLabel(tr("Write to"), Tone::Heading), 1, 0);
    layout->addWidget(m_folder, 1, 1);
    layout->addWidget(browse, 1, 2);
    layout->addWidget(m_message, 2, 0, 1, 3);
    layout->addWidget(m_progress, 3, 0, 1, 3);
    layout->addLayout(buttons, 4, 0, 1, 3);

    connect(browse, &QPushButton::clicked, this, [this] {
        if (const QString path = QFileDialog::getExistingDirectory(this, m_folder->accessibleName(), m_folder->text());
            !path.isEmpty())
            m_folder->setText(path);
    });
    connect(this, &LadderPage::runningChanged, browse, &QWidget::setDisabled);
    connect(m_start, &QPushButton::clicked, this, &LadderPage::start);
    connect(m_close, &QPushButton::clicked, this, &LadderPage::closeRequested);
    setRunning(
        false,
        tr("Type sizes such as 4.5 GB; a preset's name stands for its size. Each becomes a file: the best mix around "
           "your pins, scored. A README gets the table, the curve, the method and the commands that run them."));
}

void LadderPage::setRunning(bool isRunning, const QString& message, bool isFailure)
{
    for (QWidget* control : std::initializer_list<QWidget*>{m_sizes, m_folder, m_start})
        control->setDisabled(isRunning);
    m_close->setText(isRunning ? tr("Stop") : tr("Close"));
    m_progress->setValue(0);
    m_progress->setVisible(isRunning);
    m_message->setText(message);
    setTone(m_message, isFailure ? Tone::Failure : Tone::Normal);
    emit runningChanged(isRunning);
}

void LadderPage::start()
{
    const QString folder =
        m_folder->text().startsWith("~/") ? QDir::homePath() + m_folder->text().mid(1) : m_folder->text();
    if (folder.isEmpty())
        return setRunning(false, tr("Name the folder to write to."), true);
    LadderRequest request;
    request.fit = m_tradeOff.inputsToFit();
    request.sizes = sizesIn(m_sizes->text());
    request.run = runChoiceOf(m_tradeOff.document());
    request.scoring.baseline = RunPreferences::remembered().baseline;
    request.folder = pathOf(folder);
    setRunning(true, tr("Starting…"));
    m_job.start(
        [this, request](const std::stop_token& stop) {
            int shown = -1;
            const auto report = [&](double share) {
                if (const auto percent = static_cast<int>(100 * share); percent != std::exchange(shown, percent))
                    Job::post(stop, [this, percent, share] {
                        m_progress->setValue(percent);
                        m_message->setText(m_stage + "… " + qs(m_timeLeft.at(share)));
                    });
            };
            const auto begin = [&](const std::string& stage) {
                Job::post(stop, [this, stage] {
                    m_timeLeft = {};
                    m_message->setText((m_stage = qs(stage)) + "…");
                });
            };
            return makeLadder(request, {.stop = stop, .progress = report, .stage = begin});
        },
        [this](const Ladder& ladder) { setRunning(false, summaryOf(ladder)); },
        [this](const QString& message) { setRunning(false, message, true); });
}

bool LadderPage::stop()
{
    if (!m_job.isRunning())
        return false;
    m_message->setText(tr("Stopping…"));
    m_job.interrupt(
        [this] { setRunning(false, tr("Stopped. The same ladder will go on from the files that it has finished.")); });
    return true;
}

} // namespace tierscope::ui
