#pragma once

#include "document/trade_off.h"

#include <QStackedWidget>

class QMenu;

namespace tierscope::ui {

/// The views of the whole model. A tool takes their place while it is open.
class Overview : public QStackedWidget {
    Q_OBJECT

public:
    /// The tools' actions go into the menu, for as long as this lasts.
    Overview(TradeOff& tradeOff, QMenu& tools);

    QSize minimumSizeHint() const override;

private:
    QAction* addTool(const QString& title, const QKeySequence& key, QWidget* panel);
};

} // namespace tierscope::ui
