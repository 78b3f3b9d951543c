#include "window/overview.h"

#include "common/widgets.h"
#include "panels/compare_panel.h"
#include "panels/download_panel.h"
#include "panels/rules_panel.h"
#include "panels/size_map.h"
#include "panels/snapshots_panel.h"
#include "plots/picture.h"
#include "plots/plots.h"
#include "running/quality_panel.h"
#include "running/trade_off_panel.h"

#include <QMenu>
#include <QPushButton>
#include <QTabWidget>
#include <QToolButton>
#include <QVBoxLayout>

namespace tierscope::ui {
namespace {

QWidget* makeBreakdown(Document& document)
{
    auto* both = new QWidget;
    auto* layout = new QHBoxLayout(both);
    layout->setContentsMargins({});
    layout->addWidget(savable(makeDepthPlot(document), document), 1);
    layout->addWidget(savable(new SizeMap(document), document), 1);
    return both;
}

} // namespace

Overview::Overview(TradeOff& tradeOff, QMenu& tools)
{
    Document& document = tradeOff.document();
    auto* tabs = named(new QTabWidget, "overview", tr("Views of the whole model"));
    const auto addTab = [tabs](QWidget* page, const QString& title, const QString& question) {
        tabs->setTabToolTip(tabs->addTab(page, title), plainTooltip(question));
    };
    addTab(new TradeOffPanel(tradeOff), tr("Trade-off"),
           tr("What does each size cost, and what is the best next move?"));
    addTab(makeBreakdown(document), tr("Layers"), tr("Where is the error, and where do the bytes go?"));
    addTab(new QualityPanel(document), tr("Quality"),
           tr("Is it good enough, and where does it differ from the original?"));
    addTab(new DownloadPanel(document), tr("Download"), tr("Which files, and how much memory?"));
    addWidget(tabs);

    auto* compare = new ComparePanel(document);
    connect(compare, &ComparePanel::opened, &tradeOff, &TradeOff::addOther);
    tools.addActions({addTool(tr("&Rules"), QKeySequence("Ctrl+Shift+R"), new RulesPanel(document)),
                      addTool(tr("&Snapshots"), QKeySequence("Ctrl+Shift+N"), new SnapshotsPanel(document)),
                      addTool(tr("&Compare a file"), QKeySequence("Ctrl+Shift+C"), compare)});
    QToolButton* corner =
        makeMenuButton(tr("Tools"), "toolMenu", [&tools](QMenu& menu) { menu.addActions(tools.actions()); });
    setLook(corner, Look::Compact);
    auto* margin = new QWidget;
    (new QHBoxLayout(margin))->setContentsMargins(0, 0, 8, 0);
    margin->layout()->addWidget(corner);
    tabs->setCornerWidget(margin);
}

QSize Overview::minimumSizeHint() const
{
    return {QStackedWidget::minimumSizeHint().width(), fontMetrics().height() * 15};
}

QAction* Overview::addTool(const QString& title, const QKeySequence& key, QWidget* panel)
{
    auto* page = new QWidget;
    auto* close = named(new QPushButton(tr("Close")), "closeTool", tr("Back to the views of the whole model"));
    setLook(close, Look::Compact);
    connect(close, &QPushButton::clicked, this, [this] { setCurrentIndex(0); });
    auto* heading = new QHBoxLayout;
    heading->setContentsMargins(10, 2, 10, 0);
    heading->addWidget(makeLabel(QString(title).remove('&'), Tone::Heading), 1);
    heading->addWidget(close);
    auto* layout = new QVBoxLayout(page);
    layout->setContentsMargins({});
    layout->setSpacing(0);
    layout->addLayout(heading);
    layout->addWidget(panel, 1);
    addWidget(page);
    auto* action = new QAction(title, this);
    action->setShortcut(key);
    connect(action, &QAction::triggered, this, [this, page, close] {
        parentWidget()->show();
        setCurrentWidget(page);
        close->setFocus();
    });
    return action;
}

} // namespace tierscope::ui
