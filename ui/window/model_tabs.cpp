#include "window/model_tabs.h"

#include "common/widgets.h"
#include "compare/compare_panel.h"
#include "overview/findings_panel.h"
#include "panels/download_panel.h"
#include "panels/rules_panel.h"
#include "running/trade_off_panel.h"

#include <QMenu>

namespace tierscope::ui {

ModelTabs::ModelTabs(TradeOff& tradeOff, QMenu& tools)
{
    named(this, "modelTabs", tr("Views of the whole model"));
    Document& document = tradeOff.document();
    const auto add = [&](QWidget* page, const QString& title, const QString& question, const char* key) {
        setTabToolTip(addTab(page, QString(title).remove('&')), plainTooltip(question));
        tools
            .addAction(title, QKeySequence(key), this,
                       [this, page] {
                           parentWidget()->show();
                           setCurrentWidget(page);
                           setFocus();
                       })
            ->setParent(this);
    };
    auto* compare = new ComparePanel(document);
    add(new FindingsPanel(document), tr("&Findings"), tr("Which tensors are fragile, and which are cheap to shrink?"),
        "Ctrl+Shift+F");
    add(new TradeOffPanel(tradeOff), tr("&Trade-off"), tr("What does each size cost, and what is the best next move?"),
        "Ctrl+Shift+T");
    add(compare, tr("&Compare"), tr("Which mix is better, and is it good enough?"), "Ctrl+Shift+C");
    add(new RulesPanel(document), tr("&Rules"), tr("Assign a tier by role, name or layer."), "Ctrl+Shift+R");
    add(new DownloadPanel(document), tr("&Download"), tr("Which files, and how much memory?"), "Ctrl+Shift+D");
    tools.addAction(tr("Take a &snapshot…"), QKeySequence("Ctrl+Shift+N"), compare, &ComparePanel::takeSnapshot)
        ->setParent(this);
    connect(compare, &ComparePanel::pairChanged, this, &ModelTabs::pairChanged);
}

QSize ModelTabs::minimumSizeHint() const
{
    return {QTabWidget::minimumSizeHint().width(), fontMetrics().height() * 13};
}

} // namespace tierscope::ui
