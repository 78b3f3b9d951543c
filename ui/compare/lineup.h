#pragma once

#include "document/document.h"

#include <QTimer>

namespace tierscope::ui {

/// The mixes that stand side by side, with what is known of each: the plan, the usual preset, and the document's
/// snapshots.
class Lineup : public QObject {
    Q_OBJECT

public:
    struct Entry {
        /// No two have the same name.
        Snapshot mix;
        /// Its place among the document's snapshots, if it is one.
        std::optional<size_t> snapshot;
        std::string key;
        uint64_t bytes = 0;
        /// Under its own options. NaN until it is known.
        double predicted = NAN;
    };

    explicit Lineup(Document& document);

    /// The plan comes first. They lag an edit by the moment that they take to work out.
    const std::vector<Entry>& entries() const { return m_entries; }
    bool isCurrent() const { return !m_entries.empty() && !m_isStale && !m_listing.isRunning(); }
    ScoreBook::Entry scoreOf(const Entry& entry) const { return m_document.scores().find(entry.key, entry.mix.name); }
    /// Which of the two is better, in a sentence: by their scores, or failing those by the prediction.
    QString verdictOn(const Entry& first, const Entry& second) const;
    /// Nothing is worked out while no one looks.
    void setWatched(bool isWatched);

signals:
    void changed();

private:
    void invalidate();
    void list();
    void predictNext();

    Document& m_document;
    std::vector<Entry> m_entries;
    /// The usual preset, and the options that it was made from.
    std::optional<std::pair<PlanOptions, Snapshot>> m_usual;
    /// By key, for mixes whose options are not the plan's.
    std::map<std::string, double> m_predictions;
    bool m_isWatched = false;
    bool m_isStale = true;
    QTimer m_pause;
    Job m_listing;
    Job m_predicting;
};

/// Its name, for the middle of a sentence.
QString inSentence(const Lineup::Entry& entry);

} // namespace tierscope::ui
