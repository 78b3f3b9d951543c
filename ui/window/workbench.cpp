#include "window/workbench.h"

#include "goal/goal_bar.h"
#include "goal/verdict_bar.h"
#include "inspector/inspector_pages.h"
#include "overview/overview_page.h"
#include "panels/download_bar.h"
#include "panels/options_panel.h"
#include "window/main_views.h"
#include "window/matrix_controls.h"
#include "window/model_tabs.h"
#include "window/plan_actions.h"
#include "window/recipes.h"
#include "window/reports.h"

#include <QDockWidget>
#include <QMenu>
#include <QStackedWidget>
#include <QVBoxLayout>

namespace tierscope::ui {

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
    connect(goal, &GoalBar::bestMixRequested, verdict, [verdict](Goal wanted) { verdict->makeBestMix(wanted); });
    auto* views = place(places.pages, new MainViews(document, places));
    MatrixView* matrix = &views->matrix();
    OverviewPage* overview = &views->overview();
    auto* download = place(places.bottom, new DownloadBar(document));
    place(places.inspector, makeInspectorPages(document));
    place(places.options, new OptionsPanel(document));
    auto* tabs = place(places.tabs, new ModelTabs(*m_tradeOff, *places.toolMenu));
    new Recipes(document, window, *places.recipeMenu, this);
    new Reports(document, window, *places.reportMenu, this);
    connect(matrix, &MatrixView::choiceHovered, download, &DownloadBar::showChoice);
    connect(overview, &OverviewPage::choiceHovered, download, &DownloadBar::showChoice);
    connect(tabs, &ModelTabs::pairChanged, overview, &OverviewPage::showDifferences);

    QMenu* edit = places.editMenu;
    const qsizetype windowActions = edit->actions().size();
    addSelectionActions(*edit, document, this);
    edit->addAction(tr("&Copy as TSV"), matrix, [matrix, &document] { copyAsTsv(matrix->matrix(), document); })
        ->setParent(this);
    matrix->addActions(edit->actions().mid(windowActions));
    overview->insertActions(overview->actions().value(0), matrix->actions());
    matrix->setContextMenuPolicy(Qt::ActionsContextMenu);
    edit->addAction(tr("&Filter tensors"), QKeySequence::Find, &views->controls(), &MatrixControls::focusFilter)
        ->setParent(this);
    edit->addAction(tr("Set the &goal"), QKeySequence("Ctrl+G"), goal, &GoalBar::focusGoal)->setParent(this);
    edit->addAction(tr("&Best mix"), QKeySequence("Ctrl+B"), goal, &GoalBar::requestBestMix)->setParent(this);

    for (const size_t tensor : document.readingOrder()) {
        if (matrix->matrix().indexOfTensor(tensor).isValid()) {
            document.select({tensor});
            break;
        }
    }
    views->setFocus();
}

Workbench::~Workbench()
{
    for (const QPointer<QWidget>& widget : m_widgets)
        delete widget.data();
}

} // namespace tierscope::ui
