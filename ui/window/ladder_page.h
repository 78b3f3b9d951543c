#pragma once

#include "document/trade_off.h"

#include <QWidget>

class QLabel;
class QLineEdit;
class QProgressBar;
class QPushButton;

namespace tierscope::ui {

/// The Export dialog's page that writes and scores a file for each of several sizes, with a README.
class LadderPage : public QWidget {
    Q_OBJECT

public:
    explicit LadderPage(TradeOff& tradeOff);

    /// False if nothing was running.
    bool stop();

signals:
    void runningChanged(bool isRunning);
    void closeRequested();

private:
    void start();
    void offerToReplace(bool isOffered);
    void setRunning(bool isRunning, const QString& message, bool isFailure = false);

    TradeOff& m_tradeOff;
    QLineEdit* m_sizes;
    QLineEdit* m_folder;
    QLabel* m_message;
    QProgressBar* m_progress;
    QPushButton* m_start;
    QPushButton* m_close;
    /// The user has been told what is in the way.
    bool m_replaces = false;
    Job m_job;
};

} // namespace tierscope::ui
