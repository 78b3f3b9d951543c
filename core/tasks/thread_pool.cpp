#include "tasks/thread_pool.h"

#include "platform/system.h"

#include <array>
#include <condition_variable>
#include <deque>
#include <thread>

namespace tierscope {
namespace {

thread_local Priority threadPriority = Priority::Normal;

class ThreadPool {
public:
    /// Never destroyed. On Windows, joining a thread during exit() can deadlock on the C library's lock.
    static ThreadPool& instance()
    {
        static auto* const pool = new ThreadPool;
        return *pool;
    }

    std::shared_future<void> run(std::function<void()> work, Priority priority)
    {
        const std::scoped_lock lock(m_mutex);
        WorkerGroup& group = m_groups[static_cast<size_t>(priority)];
        if (group.idle == group.queue.size()) {
            std::thread([this, &group, priority] { serve(group, priority); }).detach();
            ++group.idle;
        }
        ++m_unfinished;
        group.wake.notify_one();
        return group.queue.emplace_back(Job{std::move(work)}).done.get_future();
    }

    void wait()
    {
        std::unique_lock lock(m_mutex);
        m_finished.wait(lock, [this] { return m_unfinished == 0; });
    }

private:
    struct Job {
        std::function<void()> work;
        std::promise<void> done;
    };

    /// A thread cannot take its priority back once it has lowered it, so each priority has threads of its own.
    struct WorkerGroup {
        std::deque<Job> queue;
        size_t idle = 0;
        std::condition_variable wake;
    };

    [[noreturn]] void serve(WorkerGroup& group, Priority priority)
    {
        threadPriority = priority;
        if (priority == Priority::Background)
            lowerThreadPriority();
        std::unique_lock lock(m_mutex);
        while (true) {
            group.wake.wait(lock, [&] { return !group.queue.empty(); });
            Job job = std::move(group.queue.front());
            group.queue.pop_front();
            --group.idle;
            lock.unlock();
            std::exception_ptr failure;
            try {
                job.work();
            } catch (...) {
                failure = std::current_exception();
            }
            job.work = nullptr;
            lock.lock();
            // Idle before it is seen to be done, or a caller's next loop would add a thread.
            ++group.idle;
            failure ? job.done.set_exception(std::move(failure)) : job.done.set_value();
            if (--m_unfinished == 0)
                m_finished.notify_all();
        }
    }

    std::mutex m_mutex;
    std::condition_variable m_finished;
    size_t m_unfinished = 0;
    std::array<WorkerGroup, 2> m_groups;
};

} // namespace

Priority currentPriority()
{
    return threadPriority;
}

std::shared_future<void> runOnPool(std::function<void()> work, Priority priority)
{
    return ThreadPool::instance().run(std::move(work), priority);
}

void waitForPool()
{
    ThreadPool::instance().wait();
}

} // namespace tierscope
