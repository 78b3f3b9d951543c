#pragma once

#include "document/trade_off.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QLineEdit;
class QMenu;
class QSlider;

namespace tierscope::ui {

class RunStatus;
class WorkloadChoice;

/// Fits the plan to a budget, beside the frontier, and measures the sensitivities that both rest on.
class TradeOffPanel : public QWidget {
    Q_OBJECT

public:
    explicit TradeOffPanel(Document& document);

protected:
    void showEvent(QShowEvent* event) override;
    void hideEvent(QHideEvent* event) override;

private:
    void fillTierMenu(QMenu& menu);
    void fillMeasureMenu(QMenu& menu);
    void fitToField();
    uint64_t bytesAt(int position) const;
    void followPlan();
    void showBasis();
    void measure(bool isThorough);
    void openSensitivities();
    void usePriors();

    Document& m_document;
    TradeOff* m_tradeOff;
    QComboBox* m_kind;
    QLineEdit* m_budget;
    QSlider* m_slider;
    WorkloadChoice* m_workload;
    QLabel* m_basis;
    RunStatus* m_run;
};

} // namespace tierscope::ui
