#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tierscope {

/// The fewest tokens per second that the user will accept.
struct SpeedBudget {
    std::optional<double> reading;
    std::optional<double> generating;
};

/// Each is "N", "read=N" or "generate=N". Anything else is a UsageError.
SpeedBudget parseSpeedBudget(const std::vector<std::string>& bounds);

} // namespace tierscope
