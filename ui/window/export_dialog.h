#pragma once

#include "actions/export_mix.h"
#include "document/trade_off.h"

#include <QDialog>
#include <QTabBar>

class QComboBox;
class QLabel;
class QLineEdit;
class QProgressBar;
class QPushButton;

namespace tierscope::ui {

class LadderPage;

/// From choosing a name, through progress, to the line that loads the result. Its other page makes a ladder.
class ExportDialog : public QDialog {
    Q_OBJECT

public:
    ExportDialog(TradeOff& tradeOff, QWidget* parent);

    /// Stops a running export, and otherwise closes.
    void reject() override;

private:
    enum class State : uint8_t { Checking, Ready, Refused, Writing, Stopping, Done };

    QWidget* makeMixPage(const Document& document);
    void check();
    void showPrepared(std::shared_ptr<const PreparedExport> prepared);
    void browse();
    void write();
    void finish(const std::vector<std::string>& notes);
    void handToOllama();
    void setState(State state, const QString& message);

    ModelPtr m_model;
    Plan m_plan;
    std::shared_ptr<const PreparedExport> m_prepared;
    State m_state = State::Checking;
    Job m_job;
    QTabBar* m_kind;
    LadderPage* m_ladder;
    QLineEdit* m_path;
    QPushButton* m_browse;
    QComboBox* m_split;
    QLabel* m_message;
    QLabel* m_notes;
    QProgressBar* m_progress;
    QWidget* m_result;
    QLineEdit* m_loadLine;
    QPushButton* m_reveal;
    QPushButton* m_ollama;
    QPushButton* m_export;
    QPushButton* m_close;
};

} // namespace tierscope::ui
