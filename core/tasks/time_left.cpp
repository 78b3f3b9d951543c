#include "tasks/time_left.h"

#include "base/text.h"

namespace tierscope {

std::string TimeLeft::at(double share, Clock::time_point now)
{
    constexpr double leastSeconds = 2;
    if (share < m_firstShare) {
        m_firstShare = share;
        m_start = now;
    }
    const double seconds = std::chrono::duration<double>(now - m_start).count();
    if (seconds < leastSeconds || share <= m_firstShare || share >= 1)
        return {};
    return "about " + formatDuration(seconds * (1 - share) / (share - m_firstShare)) + " left";
}

} // namespace tierscope
