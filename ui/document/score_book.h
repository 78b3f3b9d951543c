#pragma once

#include "actions/running.h"

#include <QObject>

namespace tierscope::ui {

/// What a document's model is run on, and the scores that have come of that.
class ScoreBook : public QObject {
    Q_OBJECT

public:
    WorkloadRequest workload;
    /// For language models to continue.
    QString prompt = tr("The best way to learn a language is");

    /// Without results at first.
    const Evaluation& evaluation() const { return m_evaluation; }
    /// Results gather for as long as the workload, the prompt and the baseline stay the same.
    void add(Evaluation evaluation);
    /// Null if no plan that gives the same model has been scored.
    const Evaluation::Result* find(const Plan& plan) const;
    /// Its scores in a sentence, beside those of the nearest preset that has any. Empty if it has none.
    QString verdictFor(const Plan& plan) const;

signals:
    void changed();

private:
    Evaluation m_evaluation;
};

} // namespace tierscope::ui
