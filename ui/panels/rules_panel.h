#pragma once

#include "planning/rules.h"

#include <QWidget>

class QComboBox;
class QLineEdit;
class QPushButton;
class QTreeWidget;

namespace tierscope::ui {

class Document;

/// The plan's ordered rules, with what each one catches. Choosing a rule selects those tensors.
class RulesPanel : public QWidget {
    Q_OBJECT

public:
    explicit RulesPanel(Document& document);

protected:
    void showEvent(QShowEvent* event) override;

private:
    /// Says what is wrong and returns nothing if the fields make no rule.
    std::optional<Rule> typedRule();
    void setRules(const QString& action, std::vector<Rule> rules, int chosen);
    void refresh();
    void showChosenRule();

    Document& m_document;
    QComboBox* m_match;
    QLineEdit* m_layers;
    QComboBox* m_tier;
    QList<QPushButton*> m_needRule;
    QTreeWidget* m_list;
    QWidget* m_hint;
    std::vector<RuleCatch> m_catches;
};

} // namespace tierscope::ui
