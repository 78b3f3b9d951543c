#pragma once

#include "document/document.h"
#include "planning/fit.h"

#include <QTimer>

namespace tierscope::ui {

/// A document's size-against-damage frontier, and fitting its plan to a budget.
class TradeOff : public QObject {
    Q_OBJECT

public:
    struct Mark {
        enum class Kind : uint8_t { Preset, Snapshot, Plan };

        Kind kind = Kind::Plan;
        QString name;
        Fitter::Point point;
        Plan plan;
    };

    struct View {
        std::vector<Fitter::Point> frontier;
        /// Those whose figures are known. The plan comes last.
        std::vector<Mark> marks;
    };

    TradeOff(Document& document, QObject* parent);

    const View& view() const { return m_view; }
    /// For while the view has no frontier.
    QString whyNoView() const;
    /// Whether the analysis has what a fit needs.
    bool isReady() const;
    /// The view is kept up to date only while something shows it.
    void setWatched(bool isWatched);

    const SizeGauge& gauge() const { return m_gauge; }
    void setGauge(const SizeGauge& gauge);
    /// Empty for the mainstream tiers.
    const Tiers& allowed() const { return m_allowed; }
    void setAllowed(Tiers tiers);

    /// One undoable step, taken once every tensor has its figures.
    void fitTo(uint64_t bytes);
    void adopt(const Mark& mark);

signals:
    void changed();

private:
    void dropView();
    void invalidate();
    void refresh();

    Document& m_document;
    SizeGauge m_gauge;
    Tiers m_allowed;
    View m_view;
    bool m_isWatched = false;
    bool m_isStale = true;
    std::optional<uint64_t> m_waitingBudget;
    QTimer m_pause;
    Job m_viewJob;
    Job m_fitJob;
};

} // namespace tierscope::ui
