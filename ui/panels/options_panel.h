#pragma once

#include "document/document.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QPushButton;

namespace tierscope::ui {

class RunStatus;

/// A control for each option that the model's target heeds, and for the importance matrix.
class OptionsPanel : public QWidget {
    Q_OBJECT

public:
    explicit OptionsPanel(Document& document);

private:
    QLayout* makeOptionRow(const Option& option);
    void refresh();
    void chooseImportance();
    void makeImportance();
    void use(const std::shared_ptr<const Importance>& importance);
    void change(const QString& action, const std::function<void(PlanOptions&)>& edit);

    Document& m_document;
    std::vector<std::pair<const Option*, QComboBox*>> m_choices;
    QLabel* m_importance;
    QLabel* m_notes;
    QPushButton* m_clear;
    RunStatus* m_making;
    Job m_loading;
};

} // namespace tierscope::ui
