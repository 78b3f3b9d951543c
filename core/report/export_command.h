#pragma once

#include "planning/mix.h"

namespace tierscope {

/// The flags that give the plan's tiers: a preset's name where that does, and otherwise as few --set as can be found.
std::vector<std::string> tierFlagsFor(const Model& model, const Plan& plan);
/// A command line that exports the plan, given flags for its tiers. Files go by their names alone, so that it gives
/// away no folder.
std::string exportCommandFor(const Model& model, const Plan& plan, const std::vector<std::string>& tierFlags,
                             const std::vector<std::string>& calibrationFlags);

} // namespace tierscope
