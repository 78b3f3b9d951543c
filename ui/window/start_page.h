#pragma once

#include <QWidget>

class QLabel;
class QVBoxLayout;

namespace tierscope::ui {

/// What the window shows until a model is open.
class StartPage : public QWidget {
    Q_OBJECT

public:
    StartPage();

    void setRecentFiles(const QStringList& paths);
    void showStatus(const QString& text, bool isFailure);

signals:
    void browseRequested();
    void sampleRequested();
    void openRequested(const QString& path);

private:
    QLabel* m_status;
    QVBoxLayout* m_column;
    QWidget* m_recent;
};

} // namespace tierscope::ui
