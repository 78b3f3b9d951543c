#pragma once

#include "document/trade_off.h"

namespace tierscope::ui {

/// For a background thread. `given` are the snapshots and other files: only the sizes of the latter are known.
TradeOff::View marksOf(const FitInputs& inputs, const std::vector<TradeOff::Mark>& given, const Evaluation& scores,
                       const Task& task);

/// Adds the two frontiers, which take far longer.
void addCurves(const FitInputs& inputs, TradeOff::View& view, const Task& task);

} // namespace tierscope::ui
