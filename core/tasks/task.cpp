#include "tasks/task.h"

#include "base/stop_scope.h"
#include "tasks/thread_pool.h"

#include <atomic>
#include <system_error>
#include <vector>

namespace tierscope {

void Task::throwIfCancelled() const
{
    throwIfStopped(stop);
}

void Task::report(double share) const
{
    if (progress)
        progress(share);
}

void Task::say(const std::string& sentence) const
{
    if (status)
        status(sentence);
}

void Task::beginStage(const std::string& activity) const
{
    if (stage)
        stage(activity);
}

Task Task::part(double from, double to) const
{
    return {threads, stop, [whole = *this, from, to](double share) { whole.report(from + share * (to - from)); },
            status};
}

void parallelFor(const Task& task, size_t count, const std::function<void(size_t, size_t)>& body)
{
    std::atomic<size_t> next = 0;
    std::atomic_flag failed;
    std::exception_ptr failure;
    const auto work = [&](size_t worker) {
        const StopScope scope(task.stop);
        try {
            for (size_t item = next++; item < count && !failed.test(); item = next++) {
                task.throwIfCancelled();
                body(item, worker);
            }
        } catch (...) {
            if (!failed.test_and_set())
                failure = std::current_exception();
        }
    };
    std::vector<std::shared_future<void>> helpers;
    helpers.reserve(task.threads);
    try {
        for (size_t worker = 1; worker < std::min(task.threads, count); ++worker)
            helpers.push_back(runOnPool([&work, worker] { work(worker); }));
    } catch (const std::system_error&) { // NOLINT(bugprone-empty-catch): the threads that did start do all the work
    }
    work(0);
    for (const std::shared_future<void>& helper : helpers)
        helper.wait();
    if (failure)
        std::rethrow_exception(failure);
}

} // namespace tierscope
