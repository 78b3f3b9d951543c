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
#include "plots/picture.h"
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
#include <QMenu>
#include <QStackedWidget>
#include <QTabWidget>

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
{
    auto* matrix = place(places.pages, new MatrixView(document, MatrixControls::rememberedSettings(document.model())));
    auto* controls = place(places.viewControls, new MatrixControls(document, *matrix));
    auto* download = place(places.bottom, new DownloadBar(document));
    place(places.planControls, makePresetChoice(document));
    place(places.inspector, new Inspector(document));
    place(places.options, new OptionsPanel(document));
    auto* overview = place(places.overview, named(new QTabWidget, "overview", tr("Views of the whole model")));
    overview->addTab(savable(makeDepthPlot(document), document), tr("Layers"));
    overview->addTab(savable(new SizeMap(document), document), tr("Size"));
    overview->addTab(new TradeOffPanel(document), tr("Trade-off"));
    overview->addTab(new QualityPanel(document), tr("Quality"));
    overview->addTab(new DownloadPanel(document), tr("Download"));
    overview->addTab(new RulesPanel(document), tr("Rules"));
    overview->addTab(new SnapshotsPanel(document), tr("Snapshots"));
    overview->addTab(new ComparePanel(document), tr("Compare"));
    overview->addTab(new MetadataPanel(document), tr("Metadata"));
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
