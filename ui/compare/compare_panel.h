#pragma once

#include "compare/lineup.h"

#include <QWidget>

class QLabel;
class QMenu;
class QPushButton;
class QTableWidget;

namespace tierscope::ui {

class MixDetail;
class RunStatus;

/// The plan, snapshots, presets and other people's files as columns, with one yardstick.
class ComparePanel : public QWidget {
    Q_OBJECT

public:
    explicit ComparePanel(Document& document);

    /// Asks for its name.
    void takeSnapshot();

signals:
    /// The two mixes that are being compared, if they differ and the panel is on show, and otherwise none.
    void pairChanged(const std::vector<tierscope::Snapshot>& mixes);

protected:
    void showEvent(QShowEvent* event) override;
    void hideEvent(QHideEvent* event) override;

private:
    QLayout* makeControls();
    void fillAddMenu(QMenu& menu);
    void addFile(const QString& name);
    void add(const QString& action, Snapshot snapshot);
    void score();
    void adopt();
    void remove();
    void fillTable();
    void showChoice();
    /// The chosen mix, and the one that it is set against: the other chosen one, or else the plan or its likeliest
    /// rival.
    std::pair<const Lineup::Entry&, const Lineup::Entry&> chosenPair() const;

    Document& m_document;
    Lineup m_lineup;
    RunStatus* m_run;
    QTableWidget* m_table;
    MixDetail* m_detail;
    QLabel* m_verdict;
    QLabel* m_summary;
    QPushButton* m_adopt;
    QPushButton* m_remove;
    /// The names of the chosen columns, which outlast a change of the table.
    QStringList m_chosen;
    /// Score was pressed before the lineup had caught up with the plan.
    bool m_waitsToScore = false;
    Job m_adding;
};

} // namespace tierscope::ui
