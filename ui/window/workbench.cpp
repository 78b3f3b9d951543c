#include "window/workbench.h"

#include "common/widgets.h"
#include "panels/compare_panel.h"
#include "panels/download_bar.h"
#include "panels/download_panel.h"
#include "panels/inspector.h"
#include "panels/metadata_panel.h"
#include "panels/options_panel.h"
#include "panels/rules_panel.h"
#include "panels/size_map.h"
#include "panels/snapshots_panel.h"
#include "plots/plots.h"
#include "running/quality_panel.h"
#include "running/trade_off_panel.h"
#include "window/matrix_controls.h"
#include "window/plan_actions.h"
#include "window/recipes.h"
#include "window/reports.h"

#include <QComboBox>
#include <QDockWidget>
#include <QLayout>
#include <QMainWindow>
#include <QMenu>
#include <QStackedWidget>
#include <QTabWidget>

namespace tierscope::ui {

template <typename Widget>
Widget* Workbench::place(const char* slotName, Widget* widget)
{
    auto* holder = m_window.findChild<QWidget*>(slotName);
    if (auto* dock = qobject_cast<QDockWidget*>(holder))
        dock->setWidget(widget);
    else if (auto* pages = qobject_cast<QStackedWidget*>(holder))
        pages->setCurrentIndex(pages->addWidget(widget));
    else
        holder->layout()->addWidget(widget);
    m_widgets.prepend(widget);
    return widget;
}

Workbench::Workbench(QMainWindow& window, Document& document)
    : m_window(window)
{
    auto* matrix = place(slot::kPages, new MatrixView(document, MatrixControls::rememberedSettings(document.model())));
    auto* controls = place(slot::kViewControls, new MatrixControls(document, *matrix));
    auto* download = place(slot::kBottom, new DownloadBar(document));
    place(slot::kPlanControls, makePresetChoice(document));
    place(slot::kInspectorDock, new Inspector(document));
    place(slot::kOptionsDock, new OptionsPanel(document));
    auto* overview = place(slot::kOverviewDock, named(new QTabWidget, "overview", tr("Views of the whole model")));
    overview->addTab(makeDepthPlot(document), tr("Layers"));
    overview->addTab(new SizeMap(document), tr("Size"));
    overview->addTab(new TradeOffPanel(document), tr("Trade-off"));
    overview->addTab(new QualityPanel(document), tr("Quality"));
    overview->addTab(new DownloadPanel(document), tr("Download"));
    overview->addTab(new RulesPanel(document), tr("Rules"));
    overview->addTab(new SnapshotsPanel(document), tr("Snapshots"));
    overview->addTab(new ComparePanel(document), tr("Compare"));
    overview->addTab(new MetadataPanel(document), tr("Metadata"));
    new Recipes(document, window, *window.findChild<QMenu*>(slot::kRecipeMenu), this);
    new Reports(document, window, *window.findChild<QMenu*>(slot::kReportMenu), this);
    connect(matrix, &MatrixView::choiceHovered, download, &DownloadBar::showChoice);

    auto* edit = window.findChild<QMenu*>(slot::kEditMenu);
    const qsizetype windowActions = edit->actions().size();
    addSelectionActions(*edit, document, this);
    edit->addAction(tr("&Copy as TSV"), matrix, &MatrixView::copySelection)->setParent(this);
    matrix->addActions(edit->actions().mid(windowActions));
    matrix->setContextMenuPolicy(Qt::ActionsContextMenu);
    edit->addAction(tr("&Filter tensors"), QKeySequence::Find, controls, &MatrixControls::focusFilter)->setParent(this);
    controls->addViewActions(*window.findChild<QMenu*>(slot::kViewMenu));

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
