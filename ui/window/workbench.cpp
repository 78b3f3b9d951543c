#include "window/workbench.h"

#include "common/widgets.h"
#include "goal/goal_bar.h"
#include "goal/verdict_bar.h"
#include "panels/download_bar.h"
#include "panels/inspector.h"
#include "panels/options_panel.h"
#include "window/matrix_controls.h"
#include "window/overview.h"
#include "window/plan_actions.h"
#include "window/recipes.h"
#include "window/reports.h"

#include <QComboBox>
#include <QDockWidget>
#include <QMenu>
#include <QToolButton>
#include <QVBoxLayout>

namespace tierscope::ui {
namespace {

/// The matrix under what hand-picking starts from, and how it is shown.
QWidget* makeMatrixPage(Document& document, const Places& places, QWidget* controls, QWidget* matrix)
{
    auto* options = named(new QToolButton, "optionsButton", QObject::tr("Options"));
    QAction* toggle = places.options->toggleViewAction();
    toggle->setIconText(QObject::tr("Options"));
    toggle->setToolTip(plainTooltip(QObject::tr("The calibration, and how the tensors are encoded.")));
    options->setDefaultAction(toggle);
    auto* row = new QHBoxLayout;
    row->setContentsMargins(8, 4, 8, 2);
    row->setSpacing(6);
    row->addWidget(makeLabel(QObject::tr("Preset")));
    row->addWidget(makePresetChoice(document));
    row->addWidget(options);
    row->addWidget(controls, 1);
    auto* page = new QWidget;
    page->setAutoFillBackground(true);
    page->setBackgroundRole(QPalette::Base);
    auto* layout = new QVBoxLayout(page);
    layout->setContentsMargins({});
    layout->setSpacing(0);
    layout->addLayout(row);
    layout->addWidget(matrix, 1);
    return page;
}

} // namespace

template <typename Holder, typename Widget>
Widget* Workbench::place(Holder* holder, Widget* widget)
{
    if constexpr (std::is_same_v<Holder, QDockWidget>)
        holder->setWidget(widget);
    else if constexpr (std::is_same_v<Holder, QStackedWidget>)
        holder->setCurrentIndex(holder->addWidget(widget));
    else
        holder->layout()->addWidget(widget);
    m_widgets.prepend(widget);
    return widget;
}

Workbench::Workbench(QWidget& window, const Places& places, Document& document)
    : m_tradeOff(new TradeOff(document, this))
{
    auto* goal = place(places.goal, new GoalBar(*m_tradeOff));
    auto* verdict = place(places.verdict, new VerdictBar(*m_tradeOff));
    connect(goal, &GoalBar::bestMixRequested, verdict, [verdict](uint64_t bytes) { verdict->makeBestMix(bytes); });
    auto* matrix = new MatrixView(document, MatrixControls::rememberedSettings(document.model()));
    auto* controls = new MatrixControls(document, *matrix);
    place(places.pages, makeMatrixPage(document, places, controls, matrix));
    auto* download = place(places.bottom, new DownloadBar(document));
    place(places.inspector, makeInspectorPages(document));
    place(places.options, new OptionsPanel(document));
    place(places.overview, new Overview(*m_tradeOff, *places.toolMenu));
    new Recipes(document, window, *places.recipeMenu, this);
    new Reports(document, window, *places.reportMenu, this);
    connect(matrix, &MatrixView::choiceHovered, download, &DownloadBar::showChoice);

    QMenu* edit = places.editMenu;
    const qsizetype windowActions = edit->actions().size();
    addSelectionActions(*edit, document, this);
    edit->addAction(tr("&Copy as TSV"), matrix, &MatrixView::copySelection)->setParent(this);
    matrix->addActions(edit->actions().mid(windowActions));
    matrix->setContextMenuPolicy(Qt::ActionsContextMenu);
    edit->addAction(tr("&Filter tensors"), QKeySequence::Find, controls, &MatrixControls::focusFilter)->setParent(this);
    edit->addAction(tr("Set the &goal"), QKeySequence("Ctrl+G"), goal, &GoalBar::focusGoal)->setParent(this);
    edit->addAction(tr("&Best mix"), QKeySequence("Ctrl+B"), goal, &GoalBar::requestBestMix)->setParent(this);
    controls->addViewActions(*places.viewMenu);

    for (const size_t tensor : document.readingOrder()) {
        if (matrix->matrix().indexOfTensor(tensor).isValid()) {
            document.select({tensor});
            break;
        }
    }
    matrix->setFocus();
}

Workbench::~Workbench()
{
    for (const QPointer<QWidget>& widget : m_widgets)
        delete widget.data();
}

} // namespace tierscope::ui
