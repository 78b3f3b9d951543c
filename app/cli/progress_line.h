#pragma once

#include "platform/console.h"
#include "tasks/task.h"
#include "tasks/time_left.h"

#include <iostream>

namespace tierscope::cli {

/// A percentage and the time left on one line of the terminal, wiped when the work ends. Logs and pipes get nothing.
class ProgressLine {
public:
    explicit ProgressLine(std::string activity)
        : m_activity(std::move(activity))
    {
    }
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    ~ProgressLine() { wipe(); }

    void show(double share)
    {
        const std::string left = m_timeLeft.at(share);
        if (const auto percent = static_cast<int>(100 * share); m_isTerminal && percent != m_percent)
            std::cerr << '\r' << m_activity << ' ' << (m_percent = percent) << '%' << (left.empty() ? "" : ", ") << left
                      << "\x1B[K";
    }

    /// With `printsStatus`, what the work says goes to stderr, terminal or not.
    Task watch(Task task, bool printsStatus = false)
    {
        task.progress = [this](double share) { show(share); };
        task.status = [this, printsStatus](const std::string& sentence) {
            wipe();
            if (printsStatus || m_isTerminal)
                std::cerr << sentence << (sentence.ends_with('.') ? "\n" : ".\n");
        };
        task.stage = [this](const std::string& activity) {
            wipe();
            m_activity = activity;
            m_timeLeft = {};
        };
        return task;
    }

private:
    void wipe()
    {
        std::cerr << (m_percent >= 0 ? "\r\x1B[K" : "");
        m_percent = -1;
    }

    std::string m_activity;
    TimeLeft m_timeLeft;
    bool m_isTerminal = errorStreamIsTerminal();
    int m_percent = -1;
};

} // namespace tierscope::cli
