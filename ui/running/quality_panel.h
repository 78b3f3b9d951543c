#pragma once

#include "document/document.h"
#include "eval/scoring/evaluation.h"

#include <QWidget>

class QLabel;
class QTreeWidget;

namespace tierscope::ui {

class RunStatus;
class WorkloadChoice;

/// Runs the plan, or exported files, in the real runtime and scores them against the original.
class QualityPanel : public QWidget {
    Q_OBJECT

public:
    explicit QualityPanel(Document& document);

private:
    void runPlan();
    void runFiles();
    /// The files are opened in the background, and join the candidates.
    void run(const std::vector<Candidate>& candidates, const QStringList& files);
    void receive(Evaluation evaluation);
    void showResults();
    void showCurrentMargins();

    Document& m_document;
    WorkloadChoice* m_workload;
    RunStatus* m_run;
    QLabel* m_summary;
    QTreeWidget* m_table;
    QLabel* m_warnings;
    QWidget* m_margins;
    /// Results gather for as long as the workload and the baseline stay the same.
    Evaluation m_evaluation;
    int m_plansRun = 0;
};

} // namespace tierscope::ui
