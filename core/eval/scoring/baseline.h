#pragma once

#include "planning/preview.h"
#include "runtimes/runner.h"

namespace tierscope {

/// What other versions of a model are scored against.
enum class Baseline : uint8_t {
    /// The original, unless it is too large for this machine's memory.
    Automatic,
    Original,
    EightBit
};

inline constexpr std::array<std::string_view, 3> kBaselineNames{"auto", "original", "q8"};

/// Resolves Automatic.
bool needsEightBits(const Model& model, Baseline baseline, const Runner& runner);

/// The quantised tier with the most bits.
const Tier& eightBitTier(const Model& model);

/// Gives the tier to every tensor that a fit may change and that can take it.
Plan uniformPlan(const Model& model, const Tier& tier);

/// Differs between any two runs of the model that could give different outputs.
std::string runKey(const Model& model, bool isEightBit, const Runner& runner, const Workload& workload);

} // namespace tierscope
