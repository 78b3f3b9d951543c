#pragma once

#include <cmath>
#include <map>
#include <string>

namespace tierscope {

/// What a calibration saw of one of a graph's values.
struct SeenRange {
    float lowest = INFINITY;
    float highest = -INFINITY;
    /// The means of each sample's own.
    float usualLow = 0;
    float usualHigh = 0;
    float samples = 0;

    /// NaN counts as infinitely far out. A sample in which the value was empty has its ends crossed, and is left out.
    void add(float low, float high)
    {
        if (low > high)
            return;
        lowest = std::isnan(low) ? -INFINITY : std::min(lowest, low);
        highest = std::isnan(high) ? INFINITY : std::max(highest, high);
        samples += 1;
        usualLow += (low - usualLow) / samples;
        usualHigh += (high - usualHigh) / samples;
    }
};

/// By the value's name, after its graph's and a colon for all but a model's main graph.
using ValueRanges = std::map<std::string, SeenRange>;

} // namespace tierscope
