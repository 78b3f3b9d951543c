#pragma once

#include "actions/make_mix.h"
#include "report/matrix_report.h"

namespace tierscope {

/// Every tensor's figures at these tiers, under the mix's options: estimates, unless they are to be exact. What was
/// found before a cancel is still cached.
MatrixReport inspectMix(const Mix& mix, Tiers tiers, bool exact, const Task& task);

} // namespace tierscope
