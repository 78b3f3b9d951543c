#include "window/recovery.h"

#include "base/text.h"
#include "common/widgets.h"
#include "planning/plan_file.h"
#include "platform/model_stores.h"
#include "tasks/thread_pool.h"

#include <QDir>
#include <QUuid>

namespace tierscope::ui {
namespace {

QDir recoveryFolder()
{
    return {pathText(dataFolder() / "recovery")};
}

std::shared_ptr<QLockFile> lockFor(const QString& path)
{
    auto lock = std::make_shared<QLockFile>(path + ".lock");
    // A lock is stale only once its process is gone, however old it is.
    lock->setStaleLockTime(0);
    return lock;
}

} // namespace

Recovery::Recovery(QObject* parent)
    : QObject(parent)
    , m_path(recoveryFolder().filePath(QUuid::createUuid().toString(QUuid::Id128) + ".json"))
    , m_lock(lockFor(m_path))
{
    m_lastWrite = runOnPool([lock = m_lock] {
        recoveryFolder().mkpath(".");
        lock->tryLock();
    });
    m_pause.setSingleShot(true);
    m_pause.setInterval(500);
    connect(&m_pause, &QTimer::timeout, this, &Recovery::store);
}

Recovery::~Recovery()
{
    m_lastWrite.wait();
    QFile::remove(m_path);
}

void Recovery::watch(Document& document)
{
    m_document = &document;
    connect(&document.undoStack(), &QUndoStack::indexChanged, &m_pause, [this] { m_pause.start(); });
    connect(&document.undoStack(), &QUndoStack::cleanChanged, &m_pause, [this] { m_pause.start(); });
    connect(&document.scores(), &ScoreBook::changed, &m_pause, [this] { m_pause.start(); });
    m_pause.start();
}

void Recovery::enqueue(std::function<void()> write)
{
    m_lastWrite = runOnPool([before = m_lastWrite, write = std::move(write)] {
        before.wait();
        write();
    });
}

void Recovery::store()
{
    if (!m_document || m_document->undoStack().isClean())
        return enqueue([path = m_path] { QFile::remove(path); });
    enqueue([model = m_document->sharedModel(), plan = m_document->plan(), extras = m_document->extras(),
             path = pathOf(m_path)] {
        try {
            writePlanFile(*model, plan, path, extras, TransientFiles::ReferTo);
        } catch (const std::exception& error) {
            qWarning("Unsaved work cannot be kept for recovery. %s", error.what());
        }
    });
}

QString Recovery::findOrphan()
{
    for (const QFileInfo& file : recoveryFolder().entryInfoList({"*.json"}, QDir::Files, QDir::Time)) {
        if (lockFor(file.filePath())->tryLock())
            return file.filePath();
    }
    return {};
}

QString Recovery::modelOf(const QString& orphan)
try {
    const std::filesystem::path model = readPlanFile(pathOf(orphan)).model;
    return qs(
        printable(isOnHub(model) ? model.string() : (model.parent_path().filename() / model.filename()).string()));
} catch (const Error&) {
    return tr("a model");
}

Opened Recovery::recover(const QString& orphan)
{
    Opened opened = openPath(pathOf(orphan), nullptr);
    opened.planPath.clear();
    opened.recoveredFrom = pathOf(orphan);
    return opened;
}

void Recovery::takeOver(const QString& orphan)
{
    enqueue([from = pathOf(orphan), to = pathOf(m_path)] {
        // If it stays, it is only offered again.
        std::error_code ignored;
        std::filesystem::rename(from, to, ignored);
    });
}

} // namespace tierscope::ui
