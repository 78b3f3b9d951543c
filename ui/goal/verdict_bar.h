#pragma once

#include "actions/best_mix.h"
#include "document/trade_off.h"
#include "tasks/time_left.h"

#include <QWidget>

class QLabel;
class QProgressBar;
class QPushButton;

namespace tierscope::ui {

/// Makes the best mix, and says in a sentence where the plan stands: before that, during it and after.
class VerdictBar : public QWidget {
    Q_OBJECT

public:
    explicit VerdictBar(TradeOff& tradeOff);

    /// One undoable step.
    void makeBestMix(uint64_t bytes, bool setsUpFirst = false);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    /// The last best mix, if its model could not be run.
    struct Unscored {
        Plan plan;
        QString why;
        bool lacksRuntime = false;
    };

    BestMixRequest requestFor(uint64_t bytes) const;
    void receive(const Plan& start, Goal goal, BestMix result);
    void fitHeight();
    void stop();
    void offerSetUp();
    void act();
    uint64_t bytesOverGoal() const;
    void showProgress(double share);
    void showStanding();

    TradeOff& m_tradeOff;
    Document& m_document;
    QLabel* m_text;
    QProgressBar* m_progress;
    QPushButton* m_action;
    std::vector<BestMixStep> m_steps;
    QString m_step;
    TimeLeft m_timeLeft;
    Focus::Effort m_effortBefore = Focus::Effort::Usual;
    std::optional<Unscored> m_unscored;
    Job m_job;
};

} // namespace tierscope::ui
