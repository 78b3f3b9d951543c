#pragma once

#include "actions/pipeline.h"
#include "document/trade_off.h"
#include "running/set_up_offer.h"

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
    void makeBestMix(Goal goal, const Preliminary& first = {});

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    /// The last best mix, if its model could not be run in full.
    struct Unfinished {
        Plan plan;
        Error why;
    };

    bool needsCalibrating() const;
    PipelineRequest requestFor(Goal goal) const;
    void receive(const Plan& start, PipelineResult result, std::optional<ScoredMixes> scored);
    void askToSetUp(Goal goal, const Error& missing);
    void fitHeight();
    void stop();

    void act();
    uint64_t bytesOverGoal() const;
    void showProgress(const Progress& progress);
    void showStanding();

    TradeOff& m_tradeOff;
    Document& m_document;
    QLabel* m_text;
    QProgressBar* m_progress;
    QPushButton* m_action;
    std::vector<PipelineStep> m_steps;
    /// Those that have succeeded.
    QStringList m_done;
    Focus::Effort m_effortBefore = Focus::Effort::Usual;
    std::optional<Unfinished> m_unfinished;
    /// The user has declined the set-up.
    bool m_doesWithout = false;
    Job m_job;
};

} // namespace tierscope::ui
