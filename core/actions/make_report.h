#pragma once

#include "actions/make_mix.h"
#include "actions/running.h"

namespace tierscope {

struct ReportRequest {
    /// Its scores are those to show, the plan's own first.
    Mix mix;
    std::string verdict;
    /// What is known under the plan's options. If they are not enough, the report measures its own.
    ModelFigures figures;
    /// Flags that are known to give its tiers, such as a fit's. Without any, they are worked out from the plan.
    std::vector<std::string> tierFlags;
    /// What a calibration that is only in the cache was made from.
    WorkloadRequest workload;
};

/// The page, as HTML.
std::string makeReport(const ReportRequest& request, const Task& task);
/// The flags of a request that fits and reads no other mix, and otherwise none.
std::vector<std::string> fitFlagsOf(const MixRequest& request);

} // namespace tierscope
