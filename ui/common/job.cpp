#include "common/job.h"

#include <QCoreApplication>
#include <QThreadPool>

namespace tierscope::ui {

void runInBackground(std::function<void()> work)
{
    // Enough that a short job never queues behind an export. The heavy ones bring their own threads.
    constexpr int leastThreads = 12;
    QThreadPool& pool = *QThreadPool::globalInstance();
    pool.setMaxThreadCount(std::max(pool.maxThreadCount(), leastThreads));
    pool.start(std::move(work));
}

void runInGui(std::function<void()> work)
{
    if (QCoreApplication* application = QCoreApplication::instance())
        QMetaObject::invokeMethod(application, std::move(work), Qt::QueuedConnection);
}

void Job::cancel()
{
    m_stop.request_stop();
    m_isRunning = false;
}

void Job::post(const std::stop_token& stop, std::function<void()> report)
{
    runInGui([stop, report = std::move(report)] {
        if (!stop.stop_requested())
            report();
    });
}

void Job::startErased(std::function<std::function<void()>(const std::stop_token&)> work, OnFailure fail)
{
    cancel();
    m_stop = {};
    m_isRunning = true;
    runInBackground([this, stop = m_stop.get_token(), work = std::move(work), fail = std::move(fail)] {
        if (stop.stop_requested())
            return;
        std::function<void()> finish;
        try {
            finish = work(stop);
        } catch (const std::exception& error) {
            finish = [fail, message = QString::fromUtf8(error.what())] { fail(message); };
        }
        post(stop, [this, finish = std::move(finish)] {
            m_isRunning = false;
            finish();
        });
    });
}

} // namespace tierscope::ui
