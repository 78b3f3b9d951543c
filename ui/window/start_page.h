#pragma once

#include <QWidget>

class QLabel;
class QToolButton;
class QVBoxLayout;

namespace tierscope::ui {

/// What the window shows until a model is open.
class StartPage : public QWidget {
    Q_OBJECT

public:
    StartPage();

    void setRecentFiles(const QStringList& paths);
    /// By the names that open them.
    void setInstalledModels(const QStringList& names);
    void showStatus(const QString& text, bool isFailure);
    /// With a button that stops it.
    void showWork(const QString& text);

signals:
    void browseRequested(bool forFolder);
    void cancelRequested();
    void openRequested(const QString& path);

private:
    QLabel* m_status;
    QToolButton* m_cancel;
    QVBoxLayout* m_column;
    QWidget* m_recent;
    QToolButton* m_installed;
    QStringList m_installedNames;
};

} // namespace tierscope::ui
