#pragma once

#include "actions/find_model.h"
#include "document/document.h"
#include "window/modal_deferrer.h"
#include "window/places.h"

#include <QMainWindow>
#include <QUndoGroup>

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

    /// A model, a folder, a Hub name or a plan. Asks first if there is unsaved work.
    void open(const QString& path);
    void openSample();
    /// Null until something is open.
    Document* document() { return m_document.get(); }

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    using Reader = std::function<Opened(const ModelPtr&, const Task&)>;

    void createMenus();
    void createToolBar();
    void browse(bool forFolder);
    void load(const QString& name, const Reader& read);
    /// `revision` is that of the document which the user agreed to leave.
    void stopLoading();
    /// For a model that llama.cpp's converter may know.
    void offerConverter(const Error& refusal);
    void finishLoading(const QString& name, const Reader& read, uint64_t revision, Opened opened);
    void offerModels(const std::vector<SeveralModels::Choice>& choices);
    void adopt(Opened opened);
    void showFailure(const QString& text);
    void savePlan(bool askForName, const std::function<void()>& then);
    /// Calls `proceed` once any unsaved work is saved or given up.
    void afterSaving(const std::function<void()>& proceed);
    void offerRecovery(const QString& orphan, const QString& model);
    bool isWriting() const;
    void showRecentFiles();
    void showTitle();

    Places m_places;
    StartPage* m_startPage;
    Banner* m_banner;
    Recovery* m_recovery;
    QToolBar* m_verdictBar = nullptr;
    QMenu* m_recentMenu = nullptr;
    QAction* m_open = nullptr;
    QAction* m_save = nullptr;
    QAction* m_export = nullptr;
    QAction* m_undo = nullptr;
    QAction* m_redo = nullptr;
    QList<QAction*> m_needDocument;
    /// What appears with the first document.
    QList<QWidget*> m_shownFirst;
    QUndoGroup m_undoGroup;
    Job m_loading;
    Job m_orphanSearch;
    Job m_modelSearch;
    /// For whatever ends the document: the next one, or closing.
    ModalDeferrer m_deferrer;
    ModalDeferrer m_opening{[] { return false; }};
    /// The revision whose unsaved work the user has given up in order to close.
    std::optional<uint64_t> m_givenUp;
    bool m_waitsToClose = false;
    std::unique_ptr<Document> m_document;
    std::unique_ptr<Workbench> m_workbench;
};

} // namespace tierscope::ui
