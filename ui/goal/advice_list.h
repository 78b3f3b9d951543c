#pragma once

#include "document/trade_off.h"

#include <QTreeWidget>

namespace tierscope::ui {

/// The best next upgrades and the cheapest savings. A click shows one, and a double click or Enter applies it.
class AdviceList : public QTreeWidget {
    Q_OBJECT

public:
    explicit AdviceList(TradeOff& tradeOff);

protected:
    void keyPressEvent(QKeyEvent* event) override;

private:
    void addMoves(const QString& heading, const QString& explanation, const std::vector<Move>& moves);
    /// Shows the move in the inspector, and may also make it.
    void take(QTreeWidgetItem* item, bool assigns);
    void refresh();

    TradeOff& m_tradeOff;
    /// One for each row. A heading's has no tier.
    std::vector<Move> m_moves;
};

} // namespace tierscope::ui
