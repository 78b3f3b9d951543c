#include "window/export_dialog.h"

#include "actions/hand_off.h"
#include "base/text.h"
#include "common/widgets.h"
#include "panels/shares_bar.h"
#include "platform/model_stores.h"
#include "report/plan_report.h"
#include "window/ladder_page.h"

#include <QClipboard>
#include <QDesktopServices>
#include <QFileDialog>
#include <QFontDatabase>
#include <QGuiApplication>
#include <QLineEdit>
#include <QProgressBar>
#include <QPushButton>
#include <QVBoxLayout>

namespace tierscope::ui {

namespace {

QString notesOn(const Preview& preview)
{
    std::vector<std::string> notes = preview.notes;
    if (preview.runtime)
        notes.push_back(describeNeeds(*preview.runtime));
    return joinedLines(notes);
}

QString qualityOf(const Document& document)
{
    if (QString verdict = document.verdict(); !verdict.isEmpty())
        return verdict;
    const DamageScale& scale = document.damageScale();
    const QString predicted =
        scale.plan >= 0 ? QObject::tr("Its predicted damage is %1. ").arg(scale.describe(scale.plan)) : QString();
    return predicted
        + (document.plan().options.isCalibrated()
               ? QObject::tr("It is calibrated, and has not been scored: the Compare tab does that.")
               : QObject::tr("It is neither calibrated nor scored: Best mix does both, and gives a more faithful file "
                             "of the same size."));
}

} // namespace

ExportDialog::ExportDialog(TradeOff& tradeOff, QWidget* parent)
    : QDialog(parent)
    , m_model(tradeOff.document().sharedModel())
    , m_plan(tradeOff.document().plan())
    , m_kind(named(new QTabBar, "exportKind", tr("What to export")))
    , m_ladder(new LadderPage(tradeOff))
    , m_path(named(new QLineEdit, "exportPath", tr("File to write")))
    , m_browse(named(new QPushButton(tr("Browse…")), "browseExport", tr("Browse")))
    , m_split(named(new Choice({tr("Not split")}), "exportSplit", tr("The most in one file")))
    , m_message(named(makeParagraph(), "exportMessage", tr("Export status")))
    , m_notes(named(makeParagraph({}, Tone::Muted), "exportNotes", tr("Notes")))
    , m_progress(named(new QProgressBar, "exportProgress", tr("Export progress")))
    , m_result(new QWidget)
    , m_loadLine(named(new QLineEdit, "loadLine", tr("The line that loads the model")))
    , m_reveal(named(new QPushButton(tr("Show in folder")), "showInFolder", tr("Show in folder")))
    , m_ollama(named(new QPushButton(tr("Add to Ollama")), "addToOllama", tr("Add to Ollama")))
    , m_export(named(new QPushButton, "startExport", tr("Export")))
    , m_close(named(new QPushButton, "closeExport", tr("Cancel or close")))
{
    setWindowTitle(tr("Export"));
    setAttribute(Qt::WA_DeleteOnClose);
    m_progress->setRange(0, Progress::kSteps);
    m_progress->setTextVisible(false);
    m_loadLine->setReadOnly(true);
    m_loadLine->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
    setLook(m_export, Look::Primary);
    for (const qulonglong megabytes : {25, 100, 500, 2000, 4000, 48000})
        m_split->addItem(megabytes < 1000 ? tr("Split at %1 MB").arg(megabytes)
                                          : tr("Split at %1 GB").arg(megabytes / 1000),
                         megabytes * 1'000'000);
    if (const qulonglong planned = m_plan.splitBytes; planned > 0) {
        if (m_split->findData(planned) < 0)
            m_split->addItem(tr("Split at %1").arg(qs(formatBytes(planned))), planned);
        m_split->setCurrentIndex(m_split->findData(planned));
    }

    QWidget* mix = makeMixPage(tradeOff.document());
    m_kind->addTab(tr("This mix"));
    m_kind->addTab(tr("A ladder of sizes"));
    m_kind->setDrawBase(false);
    m_kind->setExpanding(false);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(18, 16, 18, 16);
    layout->setSpacing(10);
    layout->setSizeConstraint(QLayout::SetFixedSize);
    layout->addWidget(m_kind);
    for (QWidget* page : std::initializer_list<QWidget*>{mix, m_ladder}) {
        page->setFixedWidth(fontMetrics().averageCharWidth() * 100);
        layout->addWidget(page);
    }
    m_ladder->hide();
    m_path->setFocus();

    connect(m_kind, &QTabBar::currentChanged, this, [this, mix](int index) {
        mix->setHidden(index == 1);
        m_ladder->setVisible(index == 1);
    });
    connect(m_ladder, &LadderPage::runningChanged, m_kind, &QWidget::setDisabled);
    connect(m_ladder, &LadderPage::closeRequested, this, &ExportDialog::reject);
    connect(m_path, &QLineEdit::textEdited, this, &ExportDialog::check);
    connect(m_split, &QComboBox::activated, this, [this] {
        m_plan.splitBytes = m_split->currentData().toULongLong();
        check();
    });
    connect(m_browse, &QPushButton::clicked, this, &ExportDialog::browse);
    connect(m_reveal, &QPushButton::clicked, this, [this] {
        QDesktopServices::openUrl(
            QUrl::fromLocalFile(QFileInfo(pathText(m_prepared->preview.files.front().path)).absolutePath()));
    });
    connect(m_ollama, &QPushButton::clicked, this, &ExportDialog::handToOllama);
    connect(m_export, &QPushButton::clicked, this, &ExportDialog::write);
    connect(m_close, &QPushButton::clicked, this, &ExportDialog::reject);
    check();
}

QWidget* ExportDialog::makeMixPage(const Document& document)
{
    auto* copy = named(new QPushButton(tr("Copy")), "copyLoadLine", tr("Copy the line"));
    connect(copy, &QPushButton::clicked, this, [this] { QGuiApplication::clipboard()->setText(m_loadLine->text()); });
    auto* page = new QWidget;
    auto* layout = new QVBoxLayout(page);
    layout->setContentsMargins({});
    layout->setSpacing(10);
    const bool isScored = document.score() != nullptr;
    layout->addWidget(named(makeParagraph(qualityOf(document), isScored ? Tone::Heading : Tone::Normal),
                            "exportQuality", tr("Quality")));
    layout->addWidget(makeSharesBar(document));
    auto* pathRow = new QHBoxLayout;
    pathRow->addWidget(makeLabel(tr("Write to"), Tone::Heading));
    pathRow->addWidget(m_path, 1);
    pathRow->addWidget(m_browse);
    pathRow->addWidget(m_split);
    layout->addLayout(pathRow);
    layout->addWidget(m_message);
    layout->addWidget(m_notes);
    layout->addWidget(m_progress);
    auto* resultRow = new QHBoxLayout(m_result);
    resultRow->setContentsMargins({});
    resultRow->addWidget(makeLabel(tr("Load it with"), Tone::Heading));
    resultRow->addWidget(m_loadLine, 1);
    resultRow->addWidget(copy);
    layout->addWidget(m_result);
    layout->addStretch();
    auto* buttons = new QHBoxLayout;
    buttons->addWidget(m_reveal);
    buttons->addWidget(m_ollama);
    buttons->addStretch();
    buttons->addWidget(m_close);
    buttons->addWidget(m_export);
    layout->addLayout(buttons);
    return page;
}

void ExportDialog::setState(State state, const QString& message)
{
    m_state = state;
    m_message->setText(message);
    setTone(m_message, state == State::Refused ? Tone::Failure : state == State::Done ? Tone::Heading : Tone::Normal);
    const bool isChoosing = state != State::Writing && state != State::Stopping && state != State::Done;
    m_path->setEnabled(isChoosing);
    m_browse->setEnabled(isChoosing);
    m_split->setEnabled(isChoosing);
    m_kind->setEnabled(isChoosing);
    m_notes->setHidden(m_notes->text().isEmpty());
    m_export->setEnabled(state == State::Ready);
    m_export->setVisible(state != State::Done);
    const bool replaces = m_prepared && !m_prepared->inTheWay.empty();
    m_export->setText(replaces ? tr("Replace") : tr("Export"));
    // Enter at the end of a name must not cost a file.
    m_export->setDefault(!replaces);
    m_close->setText(state == State::Done ? tr("Close") : tr("Cancel"));
    m_progress->setVisible(state == State::Writing || state == State::Stopping);
    m_result->setVisible(state == State::Done);
    m_reveal->setVisible(state == State::Done && !isOnHub(m_prepared->preview.files.front().path));
    m_ollama->setVisible(state == State::Done && canAddToOllama(*m_prepared));
}

void ExportDialog::check()
{
    // Until the user types, the name is the usual one. The sample lives in the cache, where no one would find it.
    QString text = m_path->text().startsWith("~/") ? QDir::homePath() + m_path->text().mid(1) : m_path->text();
    if (text.isEmpty() && m_path->isModified()) {
        m_job.cancel();
        return setState(State::Checking, tr("Name the file to write."));
    }
    if (text.isEmpty() && m_model->source().isSynthetic())
        text = QDir::homePath() + '/';
    setState(State::Checking, m_message->text());
    m_job.start(
        [model = m_model, plan = m_plan, path = pathOf(text)](const std::stop_token&) {
            return std::make_shared<const PreparedExport>(prepareExport(model, plan, path));
        },
        [this](std::shared_ptr<const PreparedExport> prepared) { showPrepared(std::move(prepared)); },
        [this](const QString& message) {
            // The field must not stay empty when the usual name is the one refused.
            m_path->setModified(true);
            setState(State::Refused, message);
        });
}

void ExportDialog::showPrepared(std::shared_ptr<const PreparedExport> prepared)
{
    m_prepared = std::move(prepared);
    const Preview& preview = m_prepared->preview;
    if (m_path->text().isEmpty())
        m_path->setText(pathText(preview.files.front().path));
    m_notes->setText(notesOn(preview));
    if (preview.namesSource())
        return finish({});
    QString message = tr("%1 in %2. The download is %3 (%4).")
                          .arg(qs(formatBytes(preview.bytes)), qs(countOf(preview.files.size(), "file")),
                               qs(formatBytes(preview.download)), qs(describeSaving(*m_model, preview)));
    if (const std::optional<RuntimeDownload>& runtime = preview.runtime)
        message += tr(" A browser also downloads the runtime, %1.").arg(qs(formatBytes(runtime->bytes)));
    if (!preview.layout.companions.empty())
        message += tr("\nThe folder gets %1 more, and is ready for transformers.js.")
                       .arg(qs(countOf(preview.companions.size(), "file")));
    else if (!preview.companions.empty())
        message += tr("\nName a new folder to have the tokenizer and configs written with it.");
    if (!m_prepared->inTheWay.empty())
        message +=
            tr("\n%1 exists already, and would be replaced.").arg(pathText(m_prepared->inTheWay.front().filename()));
    setState(State::Ready, message);
}

void ExportDialog::browse()
{
    const QString path = m_model->source().companions().empty()
        ? QFileDialog::getSaveFileName(this, tr("Export to"), m_path->text(), {}, nullptr,
                                       QFileDialog::DontConfirmOverwrite)
        : QFileDialog::getExistingDirectory(this, tr("Export to a folder"),
                                            pathText(m_model->source().defaultOutputPath().parent_path()));
    if (!path.isEmpty()) {
        m_path->setText(QDir::toNativeSeparators(path));
        check();
    }
}

void ExportDialog::write()
{
    m_progress->setValue(0);
    setState(State::Writing, tr("Writing %1…").arg(qs(formatBytes(m_prepared->preview.bytes))));
    m_job.start(
        [this, prepared = m_prepared](const std::stop_token& stop) {
            return exportMix(
                *prepared, !prepared->inTheWay.empty(),
                watchedTask(stop, [this](const Progress& progress) { m_progress->setValue(progress.step()); }));
        },
        [this](const std::vector<std::string>& notes) { finish(notes); },
        [this](const QString& message) {
            setState(State::Refused, message);
            m_export->setEnabled(true);
        });
}

void ExportDialog::finish(const std::vector<std::string>& notes)
{
    const Preview& preview = m_prepared->preview;
    const QString name = pathText(preview.files.front().path.filename());
    const size_t others = preview.files.size() + preview.layout.companions.size() - 1;
    const QString written = others == 0 ? name : tr("%1 and %2").arg(name, qs(countOf(others, "other file")));
    setState(
        State::Done,
        preview.namesSource()
            ? tr("The plan changes nothing, so there is nothing to write: use %1.").arg(name)
            : tr("Wrote %1, %2.")
                  .arg(written, qs(formatBytes(preview.layout.companions.empty() ? preview.bytes : preview.download))));
    m_notes->setText((notesOn(preview) + '\n' + joinedLines(notes)).trimmed());
    m_notes->setHidden(m_notes->text().isEmpty());
    m_loadLine->setText(qs(m_prepared->loadLine));
    m_loadLine->setCursorPosition(0);
    m_close->setDefault(true);
    m_close->setFocus();
}

void ExportDialog::handToOllama()
{
    m_ollama->setEnabled(false);
    setState(State::Done, tr("Ollama is copying the model…"));
    m_job.start([prepared = m_prepared](const std::stop_token& stop) { return addToOllama(*prepared, {.stop = stop}); },
                [this](const std::string& name) {
                    setState(State::Done, tr("Ollama has it as %1.").arg(qs(name)));
                    m_loadLine->setText("ollama run " + qs(name));
                },
                [this](const QString& message) {
                    setState(State::Done, message);
                    setTone(m_message, Tone::Failure);
                    m_ollama->setEnabled(true);
                });
}

void ExportDialog::reject()
{
    if (m_ladder->stop())
        return;
    if (m_state == State::Writing) {
        setState(State::Stopping, tr("Stopping…"));
        m_job.interrupt([this] {
            setState(State::Ready,
                     m_prepared->preview.files.size() > 1
                         ? tr("Cancelled. The same export will go on from the files that it has finished.")
                         : tr("Cancelled. Nothing was written."));
        });
    } else if (m_state != State::Stopping) {
        m_job.cancel();
        QDialog::reject();
    }
}

} // namespace tierscope::ui
