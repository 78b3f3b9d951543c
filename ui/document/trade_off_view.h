#pragma once

#include "document/trade_off.h"

namespace tierscope::ui {

/// For a background thread. `given` are the snapshots, other files and the plan. Only the files' sizes are known.
TradeOff::View marksOf(const FitInputs& inputs, const std::vector<TradeOff::Mark>& given, const Task& task);
/// Adds the two frontiers, which take far longer.
void addCurves(const FitInputs& inputs, TradeOff::View& view, const Task& task);

} // namespace tierscope::ui
