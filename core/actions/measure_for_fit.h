#pragma once

#include "actions/fit_mix.h"
#include "actions/running.h"

namespace tierscope {

/// Measures sensitivities on the part of the data that the plan's calibration read, with no more work than that took,
/// and only until `fit` stops gaining by it. Null where that is too little to learn from.
DamageModelPtr measureForFit(const FitInputs& inputs, RunChoice run, Baseline baseline,
                             const std::function<Fitted(const FitInputs&)>& fit, const Task& task);

} // namespace tierscope
