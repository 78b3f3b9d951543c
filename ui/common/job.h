#pragma once

#include "base/error.h"
#include "tasks/task.h"

#include <QString>

#include <functional>
#include <memory>
#include <stop_token>

namespace tierscope::ui {

/// Runs the function on a pool thread. The application waits for the pool when it ends.
void runInBackground(std::function<void()> work);
/// Runs the function on the GUI thread, from any thread.
void runInGui(std::function<void()> work);

/// Its message, and then its remedy in the window's terms.
QString describe(const Error& error);

struct Progress {
    /// The range of a bar that shows it.
    static constexpr int kSteps = 1000;

    QString stage;
    /// The last thing that the work said in this stage, or else the stage.
    QString activity;
    /// Of the stage.
    double share = 0;
    /// Such as "about 2 minutes left", once that can be told.
    QString timeLeft;

    int step() const { return static_cast<int>(share * kSteps); }
};

/// For a Job's work: a task that has `show` called on the GUI thread, until the request is stopped.
Task watchedTask(const std::stop_token& stop, std::function<void(const Progress&)> show);

/// Background work of which only the latest request counts. A new request, cancel() or the Job's end stops the
/// earlier one, and nothing of it is delivered. So work that writes is stopped with interrupt(), or left to Writes.
class Job {
public:
    using OnFailure = std::function<void(const QString&)>;

    Job() = default;
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    ~Job() { cancel(); }

    /// `work` takes a stop token and owns all that it reads. Its result goes to `deliver` on the GUI thread.
    template <typename Work, typename Deliver>
    void start(Work work, Deliver deliver, OnFailure fail)
    {
        startErased(
            [work = std::move(work),
             deliver = std::move(deliver)](const std::stop_token& stop) -> std::function<void()> {
                return [result = std::make_shared<decltype(work(stop))>(work(stop)), deliver] {
                    deliver(std::move(*result));
                };
            },
            std::move(fail));
    }

    void cancel();
    /// Asks the work to stop, and still tells how it ended: work that writes may be past stopping. `stopped` is called
    /// only if it gave up, and otherwise its result or its failure is delivered as usual.
    void interrupt(std::function<void()> stopped);
    bool isRunning() const { return m_isRunning; }

    /// For work to report progress with: runs the function on the GUI thread unless the request has been stopped.
    static void post(const std::stop_token& stop, std::function<void()> report);

private:
    void startErased(std::function<std::function<void()>(const std::stop_token&)> work, OnFailure fail);

    std::stop_source m_stop;
    /// Stopped once no one wants to hear of the work.
    std::stop_source m_abandoned;
    std::function<void()> m_onStopped;
    bool m_isRunning = false;
};

} // namespace tierscope::ui
