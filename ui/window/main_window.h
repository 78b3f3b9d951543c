#pragma once

#include "document/document.h"

#include <QMainWindow>
#include <QUndoGroup>

class QStackedWidget;

namespace tierscope::ui {

class Banner;
class Recovery;
class StartPage;
class Workbench;

/// Opens, saves and closes documents. A Workbench fills it while one is open.
class MainWindow : public QMainWindow {
    Q_OBJECT

public:
    MainWindow();
    ~MainWindow() override;

    /// A model, a folder or a plan. Asks first if there is unsaved work.
    void open(const QString& path);
    void openSample();
    /// Null until something is open.
    Document* document() { return m_document.get(); }

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    void createMenus();
    void createToolBar();
    void browse(bool forFolder);
    void load(const QString& name, std::function<Opened(const ModelPtr&)> read);
    void adopt(Opened opened);
    void showFailure(const QString& text);
    void savePlan(bool askForName, const std::function<void()>& then);
    /// Calls `proceed` once any unsaved work is saved or given up.
    void afterSaving(const std::function<void()>& proceed);
    void offerRecovery(const QString& orphan);
    void showRecentFiles();
    void showTitle();

    QStackedWidget* m_pages;
    StartPage* m_startPage;
    Banner* m_banner;
    Recovery* m_recovery;
    QMenu* m_recentMenu = nullptr;
    QList<QAction*> m_needDocument;
    QUndoGroup m_undoGroup;
    Job m_loading;
    Job m_orphanSearch;
    bool m_mayClose = false;
    std::unique_ptr<Document> m_document;
    std::unique_ptr<Workbench> m_workbench;
};

} // namespace tierscope::ui
