#include "base/task.h"

#include "base/error.h"

#include <atomic>
#include <thread>
#include <vector>

#ifdef __linux__
#include <sched.h>
#endif

namespace tierscope {

size_t availableThreads()
{
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return static_cast<size_t>(CPU_COUNT(&allowed));
#endif
    return std::max(1U, std::thread::hardware_concurrency());
}

void Task::throwIfCancelled() const
{
    if (stop.stop_requested())
        throw Cancelled();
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
    {
        std::vector<std::jthread> helpers;
        for (size_t worker = 1; worker < std::min(task.threads, count); ++worker)
            helpers.emplace_back(work, worker);
        work(0);
    }
    if (failure)
        std::rethrow_exception(failure);
}

} // namespace tierscope
