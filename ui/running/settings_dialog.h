#pragma once

#include "common/job.h"
#include "eval/scoring/baseline.h"
#include "eval/scoring/speed_budget.h"
#include "eval/workload/prompts.h"

#include <QDialog>

class QComboBox;
class QLabel;
class QLineEdit;

namespace tierscope::ui {

/// What the command line takes as options, and the window remembers.
struct RunPreferences {
    Orderings orderings = Orderings::Cyclic;
    Baseline baseline = Baseline::Automatic;
    SpeedBudget speedBudget;

    static RunPreferences remembered();
};

/// Where the runtimes are, how models are run, and what the cache holds.
class SettingsDialog : public QDialog {
    Q_OBJECT

public:
    explicit SettingsDialog(QWidget* parent);

    void accept() override;
    /// Does nothing once saving has begun.
    void reject() override;

private:
    void showFailure(const QString& message);

    /// The settings that the command line shares, by key.
    std::map<const char*, QLineEdit*> m_shared;
    QComboBox* m_orderings;
    QComboBox* m_baseline;
    QLineEdit* m_speed;
    QLineEdit* m_generationSpeed;
    QLabel* m_message;
    Job m_job;
    Job m_saving;
};

} // namespace tierscope::ui
