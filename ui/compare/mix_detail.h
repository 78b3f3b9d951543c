#pragma once

#include "compare/lineup.h"
#include "planning/comparison.h"

#include <QWidget>

class QComboBox;
class QLineEdit;
class QStackedWidget;

namespace tierscope::ui {

class DamageView;
class RunStatus;
class TensorList;

/// A closer look at one mix: its tensors beside another's, where it strays from the original, or what it writes.
class MixDetail : public QWidget {
    Q_OBJECT

public:
    MixDetail(Document& document, RunStatus& run);

    /// Its choice of view, for the row of controls above it.
    QComboBox* choice() const { return m_choice; }
    void showMixes(const Lineup::Entry& chosen, const Lineup::Entry& other);

private:
    enum View : uint8_t { Tensors, Damage, Prompt };

    void refresh();
    void showTensors();
    void showDamage();
    void continuePrompt();

    Document& m_document;
    RunStatus& m_run;
    QComboBox* m_choice;
    QLineEdit* m_prompt;
    QStackedWidget* m_pages;
    TensorList* m_tensors;
    DamageView* m_damage;
    QWidget* m_margins;
    Lineup::Entry m_chosen;
    Lineup::Entry m_other;
    /// Files' real errors, by their keys. An entry is there from when its file is first read.
    std::map<std::string, Comparison> m_measured;
    std::string m_measuring;
    Job m_job;
};

} // namespace tierscope::ui
