#pragma once

#include "common/job.h"

#include <filesystem>
#include <list>

namespace tierscope::ui {

/// Files that are being written in the background. Unlike a Job's requests, one does not stop another, and those for
/// the same path take turns.
class Writes {
public:
    /// As Job::start().
    template <typename Work, typename Deliver>
    void start(const std::filesystem::path& path, Work work, Deliver deliver, Job::OnFailure fail)
    {
        const auto write = m_writes.emplace(m_writes.end());
        write->path = path;
        write->begin = [this, write, work = std::move(work), deliver = std::move(deliver), fail = std::move(fail)] {
            write->job.start(
                work,
                [this, write, deliver](auto&& result) {
                    end(write);
                    deliver(std::forward<decltype(result)>(result));
                },
                [this, write, fail](const QString& message) {
                    end(write);
                    fail(message);
                });
        };
        beginFirstFor(path);
    }

    bool isBusy() const { return !m_writes.empty(); }

private:
    struct Write {
        std::filesystem::path path;
        std::function<void()> begin;
        Job job;
    };

    void beginFirstFor(const std::filesystem::path& path);
    void end(std::list<Write>::iterator write);

    std::list<Write> m_writes;
};

} // namespace tierscope::ui
