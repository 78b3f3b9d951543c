// The main window's menus, tool bars and docks.
#include "common/model_dialogs.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "running/settings_dialog.h"
#include "window/banner.h"
#include "window/export_dialog.h"
#include "window/main_window.h"
#include "window/manual.h"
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

QWidget* makeHolder()
{
    auto* holder = new QWidget;
    (new QHBoxLayout(holder))->setContentsMargins({});
    holder->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
    return holder;
}

QWidget* addHolder(QToolBar& bar)
{
    QWidget* holder = makeHolder();
    bar.addWidget(holder);
    return holder;
}

QToolBar* addBar(QMainWindow& window, Qt::ToolBarArea area, const char* name)
{
    auto* bar = named(new QToolBar, name, {});
    bar->setMovable(false);
    bar->toggleViewAction()->setVisible(false);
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
    setLook(close, Look::Flat);
    close->setFixedSize(18, 14);
    QObject::connect(close, &QToolButton::clicked, &dock, &QWidget::close);
    auto* layout = new QHBoxLayout(strip);
    layout->setContentsMargins(12, 4, 4, 0);
    layout->addWidget(title, 1);
    layout->addWidget(close);
    return strip;
}

QDockWidget* addDock(QMainWindow& window, Qt::DockWidgetArea area, const char* name, const QString& title)
{
    auto* dock = named(new QDockWidget(title), name, title);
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

QList<QAction*> actionsWithKeys(const QWidget& menu)
{
    QList<QAction*> found;
    for (QAction* action : menu.actions()) {
        if (const QMenu* inner = QMenu::menuInAction(action))
            found += actionsWithKeys(*inner);
        else if (!action->shortcut().isEmpty())
            found.append(action);
    }
    return found;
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
    add(QObject::tr("Arrows"), QObject::tr("Move in the overview or the matrix; with Shift, select more"));
    add(QObject::tr("Enter, Space"), QObject::tr("Assign the tier in view to the selection"));
    add(QObject::tr("1 to 9"), QObject::tr("Assign the tier with that number to the selection"));
    add("S", QObject::tr("Sort the matrix by the current column"));
    add(keyText("Ctrl+A"), QObject::tr("Select every tensor"));
    add(keyText("Ctrl+C"), QObject::tr("Copy the selected rows as TSV"));
    for (const QAction* action : actionsWithKeys(*window.menuBar()))
        add(QKeySequence::listToString(action->shortcuts(), QKeySequence::NativeText).replace(';', ','),
            action->text().remove('&').remove("…"));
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
    m_open = file->addAction(tr("&Open…"), QKeySequence::Open, this, [this] { browse(false); });
    file->addAction(tr("Open &folder…"), QKeySequence("Ctrl+Shift+O"), this, [this] { browse(true); });
    file->addAction(tr("Open from &Hugging Face…"), QKeySequence("Ctrl+L"), this, [this] {
        askForHubName(this, tr("Open from Hugging Face"), [this](const QString& name) { open(name); });
    });
    m_recentMenu = file->addMenu(tr("Open &recent"));
    file->addAction(tr("Open the sa&mple"), this, &MainWindow::openSample);
    m_needDocument << file->addAction(tr("Re&load"), QKeySequence(Qt::Key_F5), this, [this] {
        open(pathText(m_document->planPath().empty() ? m_document->model().source().path() : m_document->planPath()));
    });
    file->addSeparator();
    m_save = file->addAction(tr("&Save plan"), QKeySequence::Save, this, [this] { savePlan(false, [] { }); });
    m_needDocument << file->addAction(tr("Save plan &as…"), QKeySequence("Ctrl+Shift+S"), this,
                                      [this] { savePlan(true, [] { }); });
    m_export =
        file->addAction(tr("&Export…"), this, [this] { (new ExportDialog(m_workbench->tradeOff(), this))->open(); });
    m_export->setShortcuts({QKeySequence("Ctrl+E"), QKeySequence("Ctrl+Shift+E")});
    m_places.recipeMenu = file->addMenu(tr("&Configuration"));
    // macOS would take it for the settings, by its name.
    m_places.recipeMenu->menuAction()->setMenuRole(QAction::NoRole);
    m_places.reportMenu = file->addMenu(tr("Re&port"));
    m_needDocument << m_save << m_export << m_places.recipeMenu->menuAction() << m_places.reportMenu->menuAction();
    file->addSeparator();
    file->addAction(tr("Se&ttings…"), QKeySequence("Ctrl+,"), this, [this] { (new SettingsDialog(this))->open(); })
        ->setMenuRole(QAction::PreferencesRole);
    file->addAction(tr("&Quit"), QKeySequence("Ctrl+Q"), this, &QWidget::close)->setMenuRole(QAction::QuitRole);

    m_undo = m_undoGroup.createUndoAction(this);
    m_redo = m_undoGroup.createRedoAction(this);
    m_undo->setShortcut(QKeySequence("Ctrl+Z"));
    m_redo->setShortcuts({QKeySequence("Ctrl+Shift+Z"), QKeySequence("Ctrl+Y")});
    m_places.editMenu = menuBar()->addMenu(tr("&Edit"));
    m_places.editMenu->addActions({m_undo, m_redo});
    m_places.editMenu->addSeparator();

    // The saved layout knows the docks and the bars by these names.
    m_places.options = addDock(*this, Qt::RightDockWidgetArea, "optionsDock", tr("Plan options"));
    m_places.inspector = addDock(*this, Qt::RightDockWidgetArea, "inspectorDock", tr("Inspector"));
    m_places.tabs = addDock(*this, Qt::BottomDockWidgetArea, "overviewDock", tr("Whole model"));
    // Its tabs say what it is, so it keeps only an edge to be dragged by.
    m_places.tabs->titleBarWidget()->deleteLater();
    auto* edge = new QWidget;
    (new QHBoxLayout(edge))->setContentsMargins(0, 2, 0, 2);
    m_places.tabs->setTitleBarWidget(edge);
    m_shownFirst << m_places.inspector << m_places.tabs;
    QMenu* view = m_places.viewMenu = menuBar()->addMenu(tr("&View"));
    for (const QDockWidget* dock : {m_places.options, m_places.inspector, m_places.tabs}) {
        view->addAction(dock->toggleViewAction());
        m_needDocument << dock->toggleViewAction();
    }
    setCorner(Qt::BottomRightCorner, Qt::RightDockWidgetArea);
    addAppearanceMenu(*view);
    view->addSeparator();

    m_places.toolMenu = menuBar()->addMenu(tr("&Tools"));
    m_needDocument << m_places.toolMenu->menuAction();
    QMenu* help = menuBar()->addMenu(tr("&Help"));
    help->addAction(tr("&Manual"), QKeySequence("Shift+F1"), this, [this] { showManual(*this); });
    help->addAction(tr("&Keys"), QKeySequence(Qt::Key_F1), this, [this] { showKeys(*this); });
    help->addAction(tr("&About Tierscope"), this,
                    [this] {
                        showPlainMessage(this, tr("About Tierscope"),
                                         tr("Tierscope %1, running on %2.\n\nThe window links QCustomPlot, which "
                                            "puts it under the GNU GPL, version 3 or later.")
                                             .arg(TIERSCOPE_VERSION, qs(simdTargetName())));
                    })
        ->setMenuRole(QAction::AboutRole);
    for (QAction* action : m_needDocument)
        action->setEnabled(false);
}

void MainWindow::createToolBar()
{
    QToolBar* bar = addBar(*this, Qt::TopToolBarArea, "toolBar");
    // A bar that is too narrow drops its last items. So this one has a single item, in which the first buttons give
    // way.
    QLayout* row = addHolder(*bar)->layout();
    row->setSpacing(16);
    auto* commands = new QToolBar(bar);
    const auto addButton = [commands](QAction* action, const char* name, const QString& text) {
        action->setIconText(text);
        commands->addAction(action);
        named(commands->widgetForAction(action), name, text)->setFocusPolicy(Qt::TabFocus);
    };
    addButton(m_open, "openButton", tr("Open"));
    addButton(m_save, "savePlanButton", tr("Save plan"));
    addButton(m_undo, "undoButton", tr("Undo"));
    addButton(m_redo, "redoButton", tr("Redo"));
    row->addWidget(commands);
    m_places.goal = makeHolder();
    row->addWidget(m_places.goal);
    auto* exportButton = named(new QToolButton, "exportButton", tr("Export…"));
    m_export->setIconText(tr("Export…"));
    exportButton->setDefaultAction(m_export);
    setLook(exportButton, Look::Primary);
    row->addWidget(exportButton);
    addToolBarBreak();
    m_verdictBar = addBar(*this, Qt::TopToolBarArea, "verdictBar");
    m_places.verdict = addHolder(*m_verdictBar);
    QToolBar* bottom = addBar(*this, Qt::BottomToolBarArea, "bottomBar");
    m_places.bottom = addHolder(*bottom);
    m_shownFirst << bar << m_verdictBar << bottom;
}

} // namespace tierscope::ui
