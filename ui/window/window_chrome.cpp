// The main window's menus, tool bars and docks.
#include "common/theme.h"
#include "common/widgets.h"
#include "running/settings_dialog.h"
#include "tiers/codecs/ggml_library.h"
#include "window/banner.h"
#include "window/export_dialog.h"
#include "window/main_window.h"
#include "window/workbench.h"

#include <QActionGroup>
#include <QDockWidget>
#include <QHBoxLayout>
#include <QMenuBar>
#include <QMessageBox>
#include <QSettings>
#include <QToolBar>
#include <QToolButton>
#include <QTreeWidget>

namespace tierscope::ui {
namespace {

QWidget* makeHolder(const char* name, QSizePolicy::Policy width)
{
    auto* holder = named(new QWidget, name, {});
    (new QHBoxLayout(holder))->setContentsMargins({});
    holder->setSizePolicy(width, QSizePolicy::Preferred);
    return holder;
}

QToolBar* addBar(QMainWindow& window, Qt::ToolBarArea area, const char* name)
{
    auto* bar = named(new QToolBar, name, {});
    bar->setMovable(false);
    bar->toggleViewAction()->setVisible(false);
    bar->setProperty("shownFirst", true);
    window.addToolBar(area, bar);
    bar->hide();
    return bar;
}

/// A slim strip to drag the dock by. The style's own is tall, and its buttons vanish on a dark palette.
QWidget* makeDockTitle(QDockWidget& dock)
{
    auto* strip = new QWidget;
    QLabel* title = makeLabel(dock.windowTitle().toUpper(), Tone::Muted);
    title->setFont(scaledFont(title->font(), 0.76, QFont::DemiBold));
    auto* close = named(new QToolButton, "closeDock", QObject::tr("Close %1").arg(dock.windowTitle()));
    close->setText("×");
    close->setProperty("flat", true);
    close->setFixedSize(18, 14);
    QObject::connect(close, &QToolButton::clicked, &dock, &QWidget::close);
    auto* layout = new QHBoxLayout(strip);
    layout->setContentsMargins(12, 4, 4, 0);
    layout->addWidget(title, 1);
    layout->addWidget(close);
    return strip;
}

QDockWidget* addDock(QMainWindow& window, Qt::DockWidgetArea area, const char* name, const QString& title,
                     bool shownFirst)
{
    auto* dock = named(new QDockWidget(title), name, title);
    dock->setProperty("shownFirst", shownFirst);
    dock->setTitleBarWidget(makeDockTitle(*dock));
    window.addDockWidget(area, dock);
    dock->hide();
    return dock;
}

void addAppearanceMenu(QMenu& view)
{
    QMenu* menu = view.addMenu(QObject::tr("&Appearance"));
    auto* group = new QActionGroup(menu);
    const QStringList names{QObject::tr("As the &desktop"), QObject::tr("&Light"), QObject::tr("D&ark")};
    for (int index = 0; index < names.size(); ++index) {
        QAction* action = menu->addAction(names[index], menu, [index] {
            QSettings().setValue("appearance", index);
            applyAppearance(static_cast<Appearance>(index));
        });
        action->setCheckable(true);
        action->setChecked(QSettings().value("appearance").toInt() == index);
        group->addAction(action);
    }
}

/// The matrix's own keys, then every menu's.
void showKeys(QMainWindow& window)
{
    auto* list = named(new QTreeWidget(&window), "keys", QObject::tr("Keys"));
    list->setWindowFlag(Qt::Dialog);
    list->setWindowTitle(list->accessibleName());
    list->setAttribute(Qt::WA_DeleteOnClose);
    list->setHeaderLabels({QObject::tr("Key"), QObject::tr("Action")});
    list->setRootIsDecorated(false);
    const auto add = [list](const QString& key, const QString& action) { new QTreeWidgetItem(list, {key, action}); };
    add(QObject::tr("Arrows"), QObject::tr("Move in the matrix; with Shift, select more rows"));
    add(QObject::tr("Enter, Space"), QObject::tr("Give the selection the current cell's tier"));
    add(QObject::tr("1 to 9"), QObject::tr("Give the selection the tier of that column"));
    add("S", QObject::tr("Sort by the current column"));
    add("Ctrl+A", QObject::tr("Select every tensor"));
    add("Ctrl+C", QObject::tr("Copy the selected rows as TSV"));
    for (const QMenu* menu : window.menuBar()->findChildren<QMenu*>()) {
        for (const QAction* action : menu->actions()) {
            if (!action->shortcut().isEmpty())
                add(QKeySequence::listToString(action->shortcuts(), QKeySequence::NativeText).replace(';', ','),
                    action->text().remove('&').remove("…"));
        }
    }
    list->resizeColumnToContents(0);
    list->resize(window.fontMetrics().averageCharWidth() * 76,
                 (list->topLevelItemCount() + 3) * list->sizeHintForRow(0));
    auto* dismiss = new QAction(list);
    dismiss->setShortcut(Qt::Key_Escape);
    list->addAction(dismiss);
    QObject::connect(dismiss, &QAction::triggered, list, &QWidget::close);
    list->show();
}

void showPlainMessage(QWidget* parent, const QString& title, const QString& text)
{
    auto* box = new QMessageBox(QMessageBox::NoIcon, title, text, QMessageBox::Close, parent);
    box->setTextFormat(Qt::PlainText);
    box->setIconPixmap(applicationIcon().pixmap(56, 56));
    box->setAttribute(Qt::WA_DeleteOnClose);
    box->open();
}

} // namespace

void MainWindow::createMenus()
{
    QMenu* file = menuBar()->addMenu(tr("&File"));
    file->addAction(tr("&Open…"), QKeySequence::Open, this, [this] { browse(false); })->setObjectName("open");
    file->addAction(tr("Open &folder…"), QKeySequence("Ctrl+Shift+O"), this, [this] { browse(true); });
    m_recentMenu = file->addMenu(tr("Open &recent"));
    file->addAction(tr("Open the sa&mple"), this, &MainWindow::openSample);
    m_needDocument << file->addAction(tr("Re&load"), QKeySequence(Qt::Key_F5), this, [this] {
        open(pathText(m_document->planPath().empty() ? m_document->model().source().path() : m_document->planPath()));
    });
    file->addSeparator();
    m_needDocument << file->addAction(tr("&Save plan"), QKeySequence::Save, this, [this] { savePlan(false, [] { }); });
    m_needDocument.back()->setObjectName("savePlan");
    m_needDocument << file->addAction(tr("Save plan &as…"), QKeySequence("Ctrl+Shift+S"), this,
                                      [this] { savePlan(true, [] { }); });
    m_needDocument << file->addAction(tr("&Export…"), this, [this] { (new ExportDialog(*m_document, this))->open(); });
    m_needDocument.back()->setShortcuts({QKeySequence("Ctrl+E"), QKeySequence("Ctrl+Shift+E")});
    m_needDocument.back()->setObjectName("export");
    m_needDocument << named(file->addMenu(tr("&Configuration")), slot::kRecipeMenu, tr("Configuration"))->menuAction();
    m_needDocument << named(file->addMenu(tr("Re&port")), slot::kReportMenu, tr("Report"))->menuAction();
    file->addSeparator();
    file->addAction(tr("Se&ttings…"), QKeySequence("Ctrl+,"), this, [this] { (new SettingsDialog(this))->open(); });
    file->addAction(tr("&Quit"), QKeySequence("Ctrl+Q"), this, &QWidget::close);

    QMenu* edit = named(menuBar()->addMenu(tr("&Edit")), slot::kEditMenu, tr("Edit"));
    QAction* undo = m_undoGroup.createUndoAction(this);
    QAction* redo = m_undoGroup.createRedoAction(this);
    undo->setShortcut(QKeySequence("Ctrl+Z"));
    redo->setShortcuts({QKeySequence("Ctrl+Shift+Z"), QKeySequence("Ctrl+Y")});
    for (const auto& [action, name] : {std::pair(undo, "Undo"), std::pair(redo, "Redo")}) {
        action->setObjectName(QString(name).toLower());
        action->setIconText(tr(name));
        edit->addAction(action);
    }
    edit->addSeparator();

    QMenu* view = named(menuBar()->addMenu(tr("&View")), slot::kViewMenu, tr("View"));
    for (QDockWidget* dock : {addDock(*this, Qt::RightDockWidgetArea, slot::kOptionsDock, tr("Plan options"), false),
                              addDock(*this, Qt::RightDockWidgetArea, slot::kInspectorDock, tr("Inspector"), true),
                              addDock(*this, Qt::BottomDockWidgetArea, slot::kOverviewDock, tr("Whole model"), true)}) {
        view->addAction(dock->toggleViewAction());
        m_needDocument << dock->toggleViewAction();
    }
    setCorner(Qt::BottomRightCorner, Qt::RightDockWidgetArea);
    addAppearanceMenu(*view);
    view->addSeparator();

    QMenu* help = menuBar()->addMenu(tr("&Help"));
    help->addAction(tr("&Keys"), QKeySequence(Qt::Key_F1), this, [this] { showKeys(*this); });
    help->addAction(tr("&About Tierscope"), this, [this] {
        const GgmlLibrary& ggml = GgmlLibrary::instance();
        showPlainMessage(this, tr("About Tierscope"),
                         tr("Tierscope %1, running on %2.\n\nIQ1 to IQ3: %3.\n\nThe window links QCustomPlot, which "
                            "puts it under the GNU GPL, version 3 or later.")
                             .arg(TIERSCOPE_VERSION, qs(simdTargetName()),
                                  qs(ggml.isLoaded() ? ggml.description() : "each " + ggml.whyMissing())));
    });
    for (QAction* action : m_needDocument)
        action->setEnabled(false);
}

void MainWindow::createToolBar()
{
    QToolBar* bar = addBar(*this, Qt::TopToolBarArea, "toolBar");
    const auto addButton = [&](QAction* action, const QString& text) {
        action->setIconText(text);
        bar->addAction(action);
        return named(bar->widgetForAction(action), (action->objectName() + "Button").toLatin1().constData(), text);
    };
    const auto addGap = [bar] { bar->addWidget(makeLabel(" ")); };
    addButton(findChild<QAction*>("open"), tr("Open"));
    addButton(findChild<QAction*>("savePlan"), tr("Save plan"));
    bar->addWidget(makeLabel(tr("  Preset")));
    bar->addWidget(makeHolder(slot::kPlanControls, QSizePolicy::Fixed));
    QAction* options = findChild<QDockWidget*>(slot::kOptionsDock)->toggleViewAction();
    options->setObjectName("options");
    addButton(options, tr("Options"));
    addGap();
    addButton(findChild<QAction*>("undo"), tr("Undo"));
    addButton(findChild<QAction*>("redo"), tr("Redo"));
    addGap();
    bar->addWidget(makeHolder(slot::kViewControls, QSizePolicy::Expanding));
    addGap();
    addButton(findChild<QAction*>("export"), tr("Export…"))->setProperty("primary", true);
    addBar(*this, Qt::BottomToolBarArea, "bottomBar")->addWidget(makeHolder(slot::kBottom, QSizePolicy::Expanding));
}

} // namespace tierscope::ui
