#pragma once

#include "document/document.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QTableWidget;

namespace tierscope::ui {

class DamageView;
class RunStatus;

/// Runs the plan, or exported files, in the real runtime, and shows their scores and where they differ from the
/// original.
class QualityPanel : public QWidget {
    Q_OBJECT

public:
    explicit QualityPanel(Document& document);

private:
    QLayout* makeControls();
    void runPlan();
    void runFiles();
    /// The files are opened in the background, and join the candidates.
    void run(const std::vector<Candidate>& candidates, const QStringList& files);
    void fillTable();
    void showResults();
    void showDamage();

    Document& m_document;
    RunStatus* m_run;
    QLabel* m_summary;
    QTableWidget* m_table;
    QLabel* m_warnings;
    QComboBox* m_viewChoice;
    DamageView* m_damage;
    QWidget* m_margins;
    int m_plansRun = 0;
};

} // namespace tierscope::ui
