#include "eval/scoring/baseline.h"

#include "planning/fit.h"
#include "platform/system.h"

#include <fmt/format.h>

namespace tierscope {

bool needsEightBits(const Model& model, Baseline baseline, const Runner& runner)
{
    if (baseline != Baseline::Automatic)
        return baseline == Baseline::EightBit;
    return !runner.usesOtherMachines() && totalSize(model.source().files()) > physicalMemory() / 5 * 4
        && bitsPerWeight(totalSize(model.source().files()), model.source().weights()) > 10;
}

const Tier& eightBitTier(const Model& model)
{
    return **std::ranges::find_if(model.tiers(), [&](const Tier* tier) { return !tier->codec()->traits().isFloat; });
}

Plan uniformPlan(const Model& model, const Tier& tier)
{
    Plan plan = emptyPlan(model);
    assignTier(model, fittableTensors(model, plan.options), &tier, plan);
    return plan;
}

std::string runKey(const Model& model, bool isEightBit, const Runner& runner, const Workload& workload)
{
    // Raise this whenever the same run would leave other outputs.
    constexpr int outputsVersion = 2;
    return fmt::format("{} {} {} {} {} {} {}", outputsVersion, kCodecVersion, isEightBit, runner.identity(),
                       static_cast<int>(workload.kind), workload.fingerprint, model.source().identity());
}

} // namespace tierscope
