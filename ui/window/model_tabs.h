#pragma once

#include "document/trade_off.h"

#include <QTabWidget>

class QMenu;

namespace tierscope::ui {

/// The panels under the main view, each of which answers one question about the whole model.
class ModelTabs : public QTabWidget {
    Q_OBJECT

public:
    /// Its actions go into the menu, for as long as it lasts.
    ModelTabs(TradeOff& tradeOff, QMenu& tools);

    QSize minimumSizeHint() const override;

signals:
    /// As ComparePanel::pairChanged().
    void pairChanged(const std::vector<tierscope::Snapshot>& mixes);
};

} // namespace tierscope::ui
