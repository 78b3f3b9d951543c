#pragma once

#include "actions/compare_mixes.h"

#include <QObject>

namespace tierscope::ui {

/// What a document's model is run on, and the scores that have come of that.
class ScoreBook : public QObject {
    Q_OBJECT

public:
    struct Entry {
        /// Null for a mix that was never scored.
        const ScoreRecord* record = nullptr;
        /// Why it cannot stand beside the latest score, as a clause, or nothing.
        QString whyOutdated;

        bool isCurrent() const { return record && whyOutdated.isEmpty(); }
    };

    ScoreBook(std::vector<ScoreRecord> records, std::string modelKey);

    WorkloadRequest workload;
    /// For language models to continue.
    QString prompt = tr("The best way to learn a language is");

    /// The latest comes last.
    const std::vector<ScoreRecord>& records() const { return m_records; }
    void add(ScoredMixes scored);
    /// The mix's own score or, failing that, the last one under its name.
    Entry find(const std::string& mixKey, const std::string& name = {}) const;
    /// The current score of the preset that is nearest in size, if any has one.
    const ScoreRecord* rivalOf(const ScoreRecord& score, const Model& model) const;

    /// The latest run, without its results. What follows is not saved.
    const Evaluation& evaluation() const { return m_evaluation; }
    /// Null unless the mix was run on the same data, since the model was opened.
    const Evaluation::Result* resultOf(const std::string& mixKey) const;
    /// What it wrote after the prompt, if that is known. The original's is under the empty key.
    std::optional<std::string> continuationOf(const std::string& mixKey) const;
    void addContinuation(const QString& after, const std::string& mixKey, std::string text);

signals:
    void changed();

private:
    std::vector<ScoreRecord> m_records;
    std::string m_modelKey;
    Evaluation m_evaluation;
    std::map<std::string, Evaluation::Result> m_results;
    std::map<std::pair<QString, std::string>, std::string> m_continuations;
};

} // namespace tierscope::ui
