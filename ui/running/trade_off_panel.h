#pragma once

#include "document/trade_off.h"

#include <QWidget>

class QLabel;
class QMenu;
class QPushButton;

namespace tierscope::ui {

class RunStatus;

/// The curve of damage against size, the best next moves, and the sensitivities that both rest on.
class TradeOffPanel : public QWidget {
    Q_OBJECT

public:
    explicit TradeOffPanel(TradeOff& tradeOff);

private:
    void fillTierMenu(QMenu& menu);
    void fillMeasureMenu(QMenu& menu);
    void showBasis();
    void unpinAll();
    void measure(bool isThorough);
    void openSensitivities();
    void usePriors();

    Document& m_document;
    TradeOff* m_tradeOff;
    QLabel* m_basis;
    QPushButton* m_unpin;
    RunStatus* m_run;
};

} // namespace tierscope::ui
