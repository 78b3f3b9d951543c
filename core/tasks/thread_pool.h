#pragma once

#include <cstdint>
#include <functional>
#include <future>

/// The program's one pool of threads. It adds a thread whenever all are busy, so work may wait on other work, and a
/// short job never queues behind an export. Its threads last as long as the program.
namespace tierscope {

enum class Priority : uint8_t {
    Normal,
    /// For work that keeps every core busy for minutes, so that the window does not wait its turn.
    Background
};

/// That of the work which this thread is doing.
Priority currentPriority();

/// The result is ready once the work has ended and let go of what it captured, and holds anything that it threw.
std::shared_future<void> runOnPool(std::function<void()> work, Priority priority = currentPriority());

/// Returns once no work is left.
void waitForPool();

} // namespace tierscope
