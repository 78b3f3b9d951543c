#pragma once

#include "platform/system.h"

#include <cstddef>
#include <functional>
#include <stop_token>
#include <string>

namespace tierscope {

/// How long work is run, watched and stopped.
struct Task {
    size_t threads = availableThreads();
    std::stop_token stop;
    /// Takes the finished share, from 0 to 1. It is called from worker threads, one at a time.
    std::function<void(double)> progress;
    /// Takes what is being done now, or what the user should know before it goes on.
    std::function<void(const std::string&)> status;
    /// Takes a word such as "Calibrating" for what the progress counts from now on, starting again at 0.
    std::function<void(const std::string&)> stage;

    void throwIfCancelled() const;
    void report(double share) const;
    void say(const std::string& sentence) const;
    void beginStage(const std::string& activity) const;
    /// A task whose progress fills this stretch of the whole.
    Task part(double from, double to) const;
};

/// Calls body(item, worker) for every item below `count`, where worker is below task.threads.
/// The first exception ends the loop and is rethrown. A cancelled task throws Cancelled.
void parallelFor(const Task& task, size_t count, const std::function<void(size_t, size_t)>& body);

} // namespace tierscope
