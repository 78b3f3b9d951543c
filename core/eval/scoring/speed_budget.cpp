#include "eval/scoring/speed_budget.h"

#include "base/error.h"
#include "base/text.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <cmath>

namespace tierscope {

SpeedBudget parseSpeedBudget(const std::vector<std::string>& bounds)
{
    static const RE2 pattern(R"((?i)\s*(?:(?:(gen\w*|tg)|read\w*|prompt|pp)\s*[=:]\s*)?(\S+)\s*)");
    SpeedBudget budget;
    for (const std::string& bound : bounds) {
        std::string generates;
        double speed = 0;
        if (!RE2::FullMatch(bound, pattern, &generates, &speed) || !std::isfinite(speed) || speed <= 0)
            throw UsageError(fmt::format(
                R"(--min-speed takes tokens per second, such as 200 or generate=12.5, not "{}".)", printable(bound)));
        (generates.empty() ? budget.reading : budget.generating) = speed;
    }
    return budget;
}

} // namespace tierscope
