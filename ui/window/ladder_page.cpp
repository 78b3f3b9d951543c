#include "window/ladder_page.h"

#include "actions/ladder.h"
#include "base/text.h"
#include "common/widgets.h"
#include "running/settings_dialog.h"
#include "running/workload_choice.h"

#include <QDir>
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
    return (lines.join('\n') + '\n' + joinedLines(ladder.notes)).trimmed()
        + (ladder.whyNotRun ? '\n' + describe(*ladder.whyNotRun) : QString());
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
    const std::filesystem::path& defaultOutputPath = model.source().defaultOutputPath();
    m_sizes->setText(joinedLines(model.target().traits().ladderPresets).replace('\n', ", "));
    m_sizes->setToolTip(plainTooltip(tr("Sizes such as 4.5 GB, or presets' names for their sizes.")));
    m_folder->setText(
        pathText((model.source().isSynthetic() ? pathOf(QDir::homePath()) : defaultOutputPath.parent_path())
                 / defaultOutputPath.stem())
        + "-ladder");
    m_progress->setTextVisible(false);
    m_progress->setRange(0, Progress::kSteps);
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

    connect(browse, &QPushButton::clicked, this, [this] { browseForFolder(*m_folder); });
    connect(this, &LadderPage::runningChanged, browse, &QWidget::setDisabled);
    for (QLineEdit* field : {m_sizes, m_folder})
        connect(field, &QLineEdit::textChanged, this, [this] { offerToReplace(false); });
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
    const LadderRequest request{m_tradeOff.mixToFit(),
                                sizesIn(m_sizes->text()),
                                runChoiceOf(m_tradeOff.document()),
                                RunPreferences::remembered().baseline,
                                pathOf(folder),
                                m_replaces};
    offerToReplace(false);
    setRunning(true, tr("Starting…"));
    m_job.start(
        [this, request](const std::stop_token& stop) -> std::variant<Ladder, Error> {
            try {
                return makeLadder(request, watchedTask(stop, [this](const Progress& progress) {
                                      m_progress->setValue(progress.step());
                                      m_message->setText(progress.stage + "… " + progress.timeLeft);
                                  }));
            } catch (const Error& error) {
                return error;
            }
        },
        [this](const std::variant<Ladder, Error>& result) {
            const auto* error = std::get_if<Error>(&result);
            setRunning(false, error ? describe(*error) : summaryOf(std::get<Ladder>(result)), error != nullptr);
            offerToReplace(error && error->remedy() == Remedy::Replace);
        },
        [this](const QString& message) { setRunning(false, message, true); });
}

void LadderPage::offerToReplace(bool isOffered)
{
    m_replaces = isOffered;
    m_start->setText(isOffered ? tr("Replace what is in the way") : tr("Make the ladder"));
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
