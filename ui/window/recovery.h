#pragma once

#include "document/document.h"

#include <QLockFile>
#include <QPointer>
#include <QTimer>

namespace tierscope::ui {

/// Keeps a copy of unsaved work while a window is open. A copy that no running window has locked is from a crash.
class Recovery : public QObject {
    Q_OBJECT

public:
    explicit Recovery(QObject* parent);
    ~Recovery() override;

    void watch(Document& document);

    /// The newest copy that a crash left, or an empty string. It reads the disk, so it is for a background thread.
    static QString findOrphan();
    /// The name of the model that it is for.
    static QString modelOf(const QString& orphan);
    /// Opens that copy as unsaved work. For a background thread too.
    static Opened recover(const QString& orphan);
    /// Makes the copy this window's own.
    void takeOver(const QString& orphan);

private:
    void store();
    /// In the background and in turn, so that a removal cannot overtake a write.
    void enqueue(std::function<void()> write);

    QString m_path;
    std::shared_ptr<QLockFile> m_lock;
    QPointer<Document> m_document;
    QTimer m_pause;
    std::shared_future<void> m_lastWrite;
};

} // namespace tierscope::ui
