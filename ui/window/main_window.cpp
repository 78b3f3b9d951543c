#include "window/main_window.h"

#include "actions/open.h"
#include "common/model_dialogs.h"
#include "common/save_dialog.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "platform/local_file.h"
#include "platform/model_stores.h"
#include "running/set_up_offer.h"
#include "window/banner.h"
#include "window/recovery.h"
#include "window/start_page.h"
#include "window/workbench.h"

#include <QCloseEvent>
#include <QDockWidget>
#include <QFileDialog>
#include <QMenu>
#include <QMessageBox>
#include <QMimeData>
#include <QRegularExpression>
#include <QScreen>
#include <QScrollArea>
#include <QSettings>
#include <QStackedWidget>
#include <QToolBar>
#include <QVBoxLayout>

namespace tierscope::ui {
namespace {

constexpr int kMostRecentFiles = 8;

QStringList recentFiles()
{
    return QSettings().value("recentFiles").toStringList();
}

void rememberFile(const std::filesystem::path& path)
{
    QStringList files = recentFiles();
    files.prepend(isOnHub(path) ? pathText(path) : QDir::cleanPath(QFileInfo(pathText(path)).absoluteFilePath()));
    files.removeDuplicates();
    QSettings().setValue("recentFiles", files.mid(0, kMostRecentFiles));
}

/// A file, or a link from a browser.
QString droppedName(const QDropEvent& event)
{
    const QUrl url = event.mimeData()->urls().value(0);
    return url.scheme().startsWith("http") ? url.toString(QUrl::FullyEncoded) : url.toLocalFile();
}

/// The first of the window's widgets. The theme comes before them all, since some take their font as they are made.
QStackedWidget* makePages()
{
    applyAppearance(static_cast<Appearance>(QSettings().value("appearance").toInt()));
    return new QStackedWidget;
}

} // namespace

MainWindow::MainWindow()
    : m_places{.pages = makePages()}
    , m_startPage(new StartPage)
    , m_banner(new Banner)
    , m_recovery(new Recovery(this))
    , m_deferrer([this] { return isWriting(); })
{
    setWindowIcon(applicationIcon());
    setAcceptDrops(true);
    qApp->installEventFilter(this);
    auto* centre = new QWidget;
    auto* layout = new QVBoxLayout(centre);
    layout->setContentsMargins({});
    layout->setSpacing(0);
    layout->addWidget(m_places.pages, 1);
    layout->addWidget(m_banner);
    setCentralWidget(centre);
    // It scrolls, so that its list of recent files sets no least height for the window.
    auto* start = new QScrollArea;
    start->setWidget(m_startPage);
    start->setWidgetResizable(true);
    start->setFocusPolicy(Qt::NoFocus);
    m_places.pages->addWidget(start);
    createMenus();
    createToolBar();

    connect(m_startPage, &StartPage::browseRequested, this, &MainWindow::browse);
    connect(m_startPage, &StartPage::cancelRequested, this, &MainWindow::stopLoading);
    connect(m_startPage, &StartPage::openRequested, this, &MainWindow::open);
    m_modelSearch.start([](const std::stop_token&) { return installedModels(); },
                        [this](const std::vector<std::string>& names) {
                            m_startPage->setInstalledModels(joinedLines(names).split('\n', Qt::SkipEmptyParts));
                        },
                        [this](const QString& message) { showFailure(message); });
    connect(&m_undoGroup, &QUndoGroup::cleanChanged, this, [this](bool isClean) { setWindowModified(!isClean); });
    if (!restoreGeometry(QSettings().value("geometry").toByteArray()))
        resize(QSize(1500, 900).boundedTo(screen()->availableSize()));
    showRecentFiles();
    showTitle();
    m_orphanSearch.start(
        [](const std::stop_token&) {
            const QString orphan = Recovery::findOrphan();
            return std::pair(orphan, orphan.isEmpty() ? QString() : Recovery::modelOf(orphan));
        },
        [this](const std::pair<QString, QString>& found) { offerRecovery(found.first, found.second); },
        [](const QString&) {});
}

void MainWindow::offerRecovery(const QString& orphan, const QString& model)
{
    if (orphan.isEmpty())
        return;
    auto* question =
        new QMessageBox(QMessageBox::Question, tr("Unsaved plan"),
                        tr("Tierscope closed unexpectedly while your plan for %1 had unsaved changes.").arg(model),
                        QMessageBox::Discard, this);
    question->setTextFormat(Qt::PlainText);
    question->setAttribute(Qt::WA_DeleteOnClose);
    question->setDefaultButton(question->addButton(tr("Recover"), QMessageBox::AcceptRole));
    question->setEscapeButton(question->addButton(tr("Later"), QMessageBox::RejectRole));
    connect(question, &QMessageBox::finished, this, [this, question, orphan] {
        const QMessageBox::ButtonRole answer = question->buttonRole(question->clickedButton());
        if (answer == QMessageBox::AcceptRole)
            load(tr("the unsaved plan"), [orphan](const ModelPtr&, const Task&) { return Recovery::recover(orphan); });
        else if (answer == QMessageBox::DestructiveRole)
            runInBackground([orphan] { QFile::remove(orphan); });
    });
    question->open();
}

MainWindow::~MainWindow()
{
    m_undoGroup.disconnect(this);
}

void MainWindow::showTitle()
{
    if (!m_document)
        return setWindowTitle("Tierscope[*]");
    const Model& model = m_document->model();
    QString name =
        model.source().isSynthetic() ? tr("Synthetic sample (generated weights)") : qs(model.source().title());
    if (!m_document->planPath().empty())
        name = pathText(m_document->planPath().filename()) + " – " + name;
    setWindowTitle(name.replace("[*]", "[*][*]") + "[*] – Tierscope");
}

void MainWindow::showRecentFiles()
{
    m_startPage->setRecentFiles(recentFiles());
    m_recentMenu->clear();
    for (const QString& path : recentFiles()) {
        const QKeySequence key(QString("Ctrl+%1").arg(m_recentMenu->actions().size() + 1));
        m_recentMenu->addAction(QString(path).replace('&', "&&"), key, this, [this, path] { open(path); });
    }
    m_recentMenu->setEnabled(!m_recentMenu->isEmpty());
}

void MainWindow::browse(bool forFolder)
{
    const QString start = QFileInfo(recentFiles().filter(QRegularExpression("^(?!hf:)")).value(0)).path();
    const QString path = forFolder
        ? QFileDialog::getExistingDirectory(this, tr("Open a model's folder"), start)
        : QFileDialog::getOpenFileName(this, tr("Open a model or a plan"), start,
                                       tr("Models and plans (*.gguf *.onnx *.safetensors *.json);;All files (*)"));
    if (!path.isEmpty())
        open(path);
}

void MainWindow::open(const QString& path)
{
    load(shortNameOf(path),
         [path = pathOf(path)](const ModelPtr& current, const Task& task) { return openPath(path, current, task); });
}

void MainWindow::openSample()
{
    load(tr("the sample"), [](const ModelPtr& current, const Task&) { return openPath(sampleModelPath(), current); });
}

void MainWindow::load(const QString& name, const Reader& read)
{
    afterSaving([this, name, read] {
        m_deferrer.cancel();
        m_waitsToClose = false;
        m_startPage->showWork(tr("Opening %1…").arg(name));
        if (m_document)
            m_banner->showNote(tr("Opening %1…").arg(name));
        const auto show = [this](const Progress& progress) {
            const QString text = tr("%1: %2%").arg(progress.activity).arg(static_cast<int>(100 * progress.share))
                + (progress.timeLeft.isEmpty() ? QString() : ", " + progress.timeLeft);
            m_startPage->showWork(text);
            if (m_document)
                m_banner->showOffer(text, tr("Cancel"), [this] { stopLoading(); });
        };
        m_loading.start(
            [read, show, current = m_document ? m_document->sharedModel() : nullptr](const std::stop_token& stop) {
                return resultOrChoices([&] { return read(current, watchedTask(stop, show)); });
            },
            [this, name, read, revision = m_document ? m_document->revision() : 0](const OrChoices<Opened>& answer) {
                if (!answer.result)
                    return m_deferrer.await([this, choices = answer.choices] { offerModels(choices); });
                if (m_document && !m_deferrer.isNow())
                    m_banner->showNote(isWriting() ? tr("%1 is ready, and opens once the writing is done.").arg(name)
                                                   : tr("%1 is ready, and opens next.").arg(name));
                m_deferrer.await([this, name, read, revision, opened = *answer.result] {
                    finishLoading(name, read, revision, opened);
                });
            },
            [this](const QString& message) { showFailure(message); });
    });
}

void MainWindow::stopLoading()
{
    m_loading.cancel();
    m_startPage->showStatus({}, false);
    m_banner->showNote({});
}

void MainWindow::offerConverter(const Error& refusal)
{
    const auto reopen = [this, path = m_document->model().source().path()](const Preliminary& install) {
        load(shortNameOf(pathText(path)), [path, install](const ModelPtr& current, const Task& task) {
            install(task);
            return openPath(path, current, task);
        });
    };
    m_banner->showOffer(tr("This model can only be inspected until it is converted. %1").arg(qs(refusal.what())),
                        tr("Get llama.cpp's converter…"),
                        [this, refusal, reopen] { offerSetUp(*this, refusal, reopen); });
}

void MainWindow::offerModels(const std::vector<SeveralModels::Choice>& choices)
{
    m_startPage->showStatus({}, false);
    m_banner->showNote({});
    askWhichModel(this, choices, [this](const QString& name) { open(name); });
}

void MainWindow::finishLoading(const QString& name, const Reader& read, uint64_t revision, Opened opened)
{
    if (!m_document || m_document->revision() == revision)
        return adopt(std::move(opened));
    // The user has worked on since, and may save that over the very file that was read.
    m_banner->showNote({});
    load(name, read);
}

bool MainWindow::isWriting() const
{
    return m_document && m_document->writes().isBusy();
}

void MainWindow::showFailure(const QString& text)
{
    if (m_document)
        m_banner->showFailure(text);
    else
        m_startPage->showStatus(text, true);
}

void MainWindow::adopt(Opened opened)
{
    const bool isFirst = !m_document;
    if (!opened.planPath.empty() || !opened.model->source().isSynthetic())
        rememberFile(opened.planPath.empty() ? opened.model->source().path() : opened.planPath);
    m_banner->dropFailure();
    m_banner->showNote(joinedLines(opened.notes));
    if (!opened.recoveredFrom.empty())
        m_recovery->takeOver(pathText(opened.recoveredFrom));
    m_givenUp.reset();
    m_workbench.reset();
    m_document = std::make_unique<Document>(std::move(opened));
    m_workbench = std::make_unique<Workbench>(*this, m_places, *m_document);
    m_recovery->watch(*m_document);
    m_undoGroup.addStack(&m_document->undoStack());
    m_undoGroup.setActiveStack(&m_document->undoStack());
    connect(m_document.get(), &Document::noticed, m_banner, &Banner::showNote);
    connect(m_document.get(), &Document::succeeded, m_banner, &Banner::dropFailure);
    connect(m_document.get(), &Document::failed, m_banner, &Banner::showFailure);
    connect(m_document.get(), &Document::planPathChanged, this, [this] {
        rememberFile(m_document->planPath());
        showRecentFiles();
        showTitle();
    });
    if (const std::optional<Error>& refusal = m_document->model().source().whyNotExportable();
        refusal && refusal->remedy() == Remedy::SetUpConverter)
        offerConverter(*refusal);
    for (QAction* action : m_needDocument)
        action->setEnabled(true);
    if (isFirst) {
        for (QWidget* part : m_shownFirst)
            part->show();
        if (!restoreState(QSettings().value("layout").toByteArray()))
            resizeDocks({m_places.tabs}, {height() * 33 / 100}, Qt::Vertical);
        // An older layout does not know this bar.
        if (!toolBarBreak(m_verdictBar)) {
            addToolBarBreak();
            addToolBar(m_verdictBar);
        }
        m_verdictBar->show();
    }
    showRecentFiles();
    showTitle();
}

void MainWindow::savePlan(bool askForName, const std::function<void()>& then)
{
    std::filesystem::path path = m_document->planPath();
    if (askForName || path.empty()) {
        const Model& model = m_document->model();
        if (path.empty())
            path = (model.source().isSynthetic() ? pathOf(QDir::homePath())
                                                 : model.source().defaultOutputPath().parent_path())
                / (model.source().defaultOutputPath().stem().string() + ".plan.json");
        path = pathOf(askWhereToSave(*this, {tr("Save the plan"), pathText(path), tr("Plans (*.json)")}));
    }
    if (!path.empty())
        m_document->savePlan(path, then);
}

void MainWindow::afterSaving(const std::function<void()>& proceed)
{
    if (m_undoGroup.isClean())
        return proceed();
    QMessageBox question(QMessageBox::Question, tr("Unsaved plan"),
                         tr("Save the plan? Its latest changes and scores are lost otherwise."),
                         QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel, this);
    const int answer = question.exec();
    // The plan can be edited while it is being written.
    if (answer == QMessageBox::Save)
        savePlan(false, [this, proceed] { m_deferrer.await([this, proceed] { afterSaving(proceed); }); });
    else if (answer == QMessageBox::Discard)
        proceed();
}

void MainWindow::closeEvent(QCloseEvent* event)
{
    const auto closeLater = [this] { QMetaObject::invokeMethod(this, &QWidget::close, Qt::QueuedConnection); };
    // Closing a second time does not wait.
    if (isWriting() && !std::exchange(m_waitsToClose, true)) {
        event->ignore();
        m_loading.cancel();
        m_banner->showNote(tr("The window closes once the writing is done. Close it again to stop writing."));
        return m_deferrer.await([this, closeLater] {
            m_waitsToClose = false;
            closeLater();
        });
    }
    if (!m_undoGroup.isClean() && m_givenUp != m_document->revision()) {
        event->ignore();
        return afterSaving([this, closeLater] {
            m_givenUp = m_document->revision();
            closeLater();
        });
    }
    QSettings().setValue("geometry", saveGeometry());
    if (m_document)
        QSettings().setValue("layout", saveState());
}

// macOS hands over a file from the Finder or the Dock so, whatever is open, and not as an argument.
bool MainWindow::eventFilter(QObject* watched, QEvent* event)
{
    if (event->type() != QEvent::FileOpen)
        return QMainWindow::eventFilter(watched, event);
    m_opening.await([this, path = static_cast<QFileOpenEvent*>(event)->file()] { open(path); });
    return true;
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event)
{
    if (!droppedName(*event).isEmpty())
        event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event)
{
    // Later, so that a question about unsaved work does not hold up the program that the file came from.
    runInGui([window = QPointer(this), path = droppedName(*event)] {
        if (window)
            window->open(path);
    });
}

} // namespace tierscope::ui
