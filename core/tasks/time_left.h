#pragma once

#include <chrono>
#include <string>

namespace tierscope {

/// Guesses from the pace so far. That is counted from the first share that it is told of, since loading comes before
/// it, and resumed work does not start at 0.
class TimeLeft {
public:
    using Clock = std::chrono::steady_clock;

    /// "about 3 minutes left", or nothing while it is too soon to say.
    std::string at(double share, Clock::time_point now = Clock::now());

private:
    Clock::time_point m_start;
    double m_firstShare = 2;
};

} // namespace tierscope
