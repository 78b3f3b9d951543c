#pragma once

#include "document/trade_off.h"

#include <QWidget>

class QComboBox;
class QLineEdit;
class QSlider;

namespace tierscope::ui {

class PlacementButton;
class WorkloadChoice;

/// How big the model may be or how good it must be, and what it runs on. Moving the goal refits the plan, and Best mix
/// stands beside it.
class GoalBar : public QWidget {
    Q_OBJECT

public:
    explicit GoalBar(TradeOff& tradeOff);

    void focusGoal();
    /// Reads the goal, and asks for pictures or sounds if the model needs them.
    void requestBestMix();

signals:
    void bestMixRequested(tierscope::Goal goal);

private:
    /// What the field holds. A fault is reported.
    std::optional<Goal> typedGoal();
    /// The goal if it is of the kind shown, and otherwise the plan's size, where that is known.
    std::optional<uint64_t> currentBytes() const;
    uint64_t bytesAt(int position) const;
    void showBytes(uint64_t bytes);
    void chooseKind();
    void findGpus();
    void slideTo(int position);
    void follow();

    TradeOff& m_tradeOff;
    Document& m_document;
    QComboBox* m_kind;
    QComboBox* m_device;
    QLineEdit* m_field;
    QSlider* m_slider;
    PlacementButton* m_placement;
    WorkloadChoice* m_workload;
    /// What the field was last filled from. While those stay, so does what the user is typing or selecting.
    std::optional<Goal> m_shownGoal;
    std::pair<uint64_t, Goal::Kind> m_shown;
    /// The last goal that was typed, which stays in the user's own words.
    struct {
        uint64_t bytes = 0;
        Goal::Kind kind = Goal::Kind::Download;
        QString text;
    } m_typed;
    /// Counts the drags.
    int m_gesture = 0;
    Job m_gpuJob;
};

} // namespace tierscope::ui
