#pragma once

#include "model/model.h"

namespace tierscope {

/// A tensor that did not get the tier asked for.
struct Skip {
    std::string id;
    std::string why;
};

using Skips = std::vector<Skip>;

Skip skipOf(const Tensor& tensor, const Tier& tier, std::string_view why);
/// For a choice whose tier is not the wanted one.
Skip fallbackSkipOf(const Tensor& tensor, const PresetChoice& choice);

/// The plan that leaves every tensor alone.
Plan emptyPlan(const Model& model);

/// Ignores letter case. An unknown name is an error that lists the known ones.
const Preset& presetNamed(const Model& model, std::string_view name);

/// Replaces every tier, the rules and the compute type. Returns the preset's fallbacks.
Skips applyPreset(const Model& model, const Preset& preset, Plan& plan);

/// Pins the tensors that can take the tier to it. A null tier leaves them alone again.
Skips assignTier(const Model& model, std::span<const size_t> tensors, const Tier* tier, Plan& plan);

struct SettingResult {
    std::vector<size_t> matches;
    Skips skips;
};

/// Applies "GLOB=TIER". It is an error if nothing matches, or if no match can take the tier.
SettingResult applySetting(const Model& model, std::string_view setting, Plan& plan);

/// Makes the choices that the model's target heeds, and returns the other options.
Options chooseOptions(const Model& model, const OptionChoices& choices, PlanOptions& options);

/// Changes the options, and leaves alone any tensor whose tier they rule out.
Skips applyOptions(const Model& model, PlanOptions options, Plan& plan);

/// Throws if the runtime would refuse to load the model so.
void requirePlaceable(const Model& model, const Placement& placement);

/// The preset that gives the same file, or null for a hand-picked mix.
const Preset* matchingPreset(const Model& model, const Plan& plan);

/// Whether exporting them would write the same weights.
bool givesSameModel(const Plan& left, const Plan& right);

/// What a plan makes of one tensor.
struct Outcome {
    /// Null for a copied type that is not a tier.
    const Tier* tier = nullptr;
    std::string_view name;
    uint64_t bytes = 0;
};

Outcome outcomeOf(const Model& model, size_t index, const Plan& plan);

} // namespace tierscope
