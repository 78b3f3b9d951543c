#pragma once

#include "actions/fit_mix.h"
#include "actions/make_mix.h"
#include "document/document.h"
#include "planning/advice.h"

#include <QTimer>

namespace tierscope::ui {

/// A document's size-against-damage frontier with its advice, and fitting its plan to a goal.
class TradeOff : public QObject {
    Q_OBJECT

public:
    struct Mark {
        enum class Kind : uint8_t { Preset, Snapshot, Other, Plan };

        Kind kind = Kind::Plan;
        QString name;
        Fitter::Point point;
        Plan plan;
        std::optional<ScoreRecord> score;
    };

    /// A score, with its damage brought to the scale of the predictions.
    struct Measured {
        QString name;
        Fitter::Point point;
        /// "0.012 KL divergence"
        QString figure;
    };

    struct View {
        std::vector<Fitter::Point> frontier;
        /// What it would be without the pins, where they cost much.
        std::vector<Fitter::Point> unpinned;
        /// Those whose figures are known. The plan comes last.
        std::vector<Mark> marks;
        std::vector<Measured> measured;
        Advice advice;
    };

    TradeOff(Document& document, QObject* parent);

    Document& document() { return m_document; }
    const View& view() const { return m_view; }
    /// For while the view has no frontier.
    QString whyNoView() const;
    /// Whether the analysis has what a fit needs.
    bool isReady() const;
    FitInputs inputs() const;

    /// The same for a pipeline.
    Mix mixToFit() const;

    Goal::Kind kind() const { return m_kind; }
    const SizeGauge& gauge() const { return m_gauge; }
    void setKind(Goal::Kind kind, const Placement& placement);
    /// Empty for the mainstream tiers.
    const Tiers& allowed() const { return m_allowed; }
    void setAllowed(Tiers tiers);

    /// One undoable step, taken once every tensor has its figures. Fits of one gesture are a single step.
    void fitTo(Goal goal, int gesture = -1);
    /// The goal of the kind shown that this size on the curve stands for.
    Goal goalAt(uint64_t bytes) const;
    bool isFitting() const { return m_wanted.has_value(); }
    void cancelFit();
    void adopt(const Mark& mark);

signals:
    void changed();

private:
    void followGoal();
    void dropView();
    void invalidate();
    void refresh();
    void refreshMarks();
    void startView(Job& job, bool withCurves);
    void startFit();

    Document& m_document;
    Goal::Kind m_kind = Goal::Kind::Download;
    SizeGauge m_gauge;
    Tiers m_allowed;

    View m_view;
    bool m_isStale = true;
    /// The latest goal that was asked for, with its gesture, until the plan has it.
    std::optional<std::pair<Goal, int>> m_wanted;
    std::optional<Goal> m_followedGoal;
    QTimer m_pause;
    Job m_viewJob;
    Job m_marksJob;
    Job m_fitJob;
};

} // namespace tierscope::ui
