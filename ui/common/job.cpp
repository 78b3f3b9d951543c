#include "common/job.h"

#include "base/error.h"
#include "base/stop_scope.h"
#include "tasks/thread_pool.h"

#include <QCoreApplication>

#include <utility>

namespace tierscope::ui {

void runInBackground(std::function<void()> work)
{
    // Work that is under way posts to the application, which must outlive it.
    [[maybe_unused]] static const bool isAwaited = (qAddPostRoutine(waitForPool), true);
    runOnPool(std::move(work));
}

void runInGui(std::function<void()> work)
{
    if (QCoreApplication* application = QCoreApplication::instance())
        QMetaObject::invokeMethod(application, std::move(work), Qt::QueuedConnection);
}

void Job::cancel()
{
    m_stop.request_stop();
    m_abandoned.request_stop();
    m_onStopped = nullptr;
    m_isRunning = false;
}

void Job::interrupt(std::function<void()> stopped)
{
    m_onStopped = std::move(stopped);
    m_stop.request_stop();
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
    m_abandoned = {};
    m_isRunning = true;
    runInBackground([this, stop = m_stop.get_token(), abandoned = m_abandoned.get_token(), work = std::move(work),
                     fail = std::move(fail)] {
        std::function<void()> finish;
        try {
            throwIfStopped(stop);
            const StopScope scope(stop);
            finish = work(stop);
        } catch (const Cancelled& error) {
            finish = [this, fail, message = QString::fromUtf8(error.what())] {
                m_onStopped ? std::exchange(m_onStopped, nullptr)() : fail(message);
            };
        } catch (const std::exception& error) {
            finish = [fail, message = QString::fromUtf8(error.what())] { fail(message); };
        }
        post(abandoned, [this, finish = std::move(finish)] {
            m_isRunning = false;
            finish();
        });
    });
}

} // namespace tierscope::ui
