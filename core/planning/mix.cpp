#include "planning/mix.h"

#include "base/error.h"
#include "base/glob.h"
#include "base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tierscope {
namespace {

bool givesSameFile(const Model& model, const Plan& plan, const Preset& preset)
{
    Plan other{{}, plan.options};
    applyPreset(model, preset, other);
    for (size_t index = 0; index < plan.tensors.size(); ++index) {
        if (model.target().encodedTier(index, plan) != model.target().encodedTier(index, other))
            return false;
    }
    return plan.options.compute == preset.compute;
}

} // namespace

Skip skipOf(const Tensor& tensor, const Tier& tier, std::string_view why)
{
    return {tensor.id, fmt::format("cannot be {}: {}", tier.name, why)};
}

Skip fallbackSkipOf(const Tensor& tensor, const PresetChoice& choice)
{
    return {tensor.id,
            fmt::format("{} in place of {}: {}", choice.tier ? choice.tier->name : "left alone", choice.wanted->name,
                        choice.why)};
}

Plan emptyPlan(const Model& model)
{
    return {std::vector<Assignment>(model.tensors().size())};
}

const Preset& presetNamed(const Model& model, std::string_view name)
{
    std::vector<std::string_view> known;
    for (const Preset& preset : model.target().presets()) {
        if (equalsIgnoringCase(preset.name, name))
            return preset;
        known.push_back(preset.name);
    }
    throw UsageError(fmt::format("There is no {} preset \"{}\"; the presets are {}.", model.format().name(),
                                 printable(name), fmt::join(known, ", ")),
                     model.format().findTier(name) ? Remedy::AssignTier : Remedy::None);
}

Skips applyPreset(const Model& model, const Preset& preset, Plan& plan)
{
    plan.preset = preset.name;
    plan.options.compute = preset.compute;
    plan.tensors.clear();
    plan.rules.clear();
    Skips fallbacks;
    for (const PresetChoice& choice : model.target().choose(preset, plan.options)) {
        const Tensor& tensor = model.tensors()[plan.tensors.size()];
        plan.tensors.push_back({choice.tier});
        if (choice.tier != choice.wanted)
            fallbacks.push_back(fallbackSkipOf(tensor, choice));
    }
    return fallbacks;
}

Skips assignTier(const Model& model, std::span<const size_t> tensors, const Tier* tier, Plan& plan)
{
    Skips skips;
    for (const size_t index : tensors) {
        if (const std::string why = tier ? model.target().offer(index, *tier, plan.options).unavailable : "";
            !why.empty())
            skips.push_back(skipOf(model.tensors()[index], *tier, why));
        else
            plan.tensors[index] = {tier, tier != nullptr};
    }
    return skips;
}

SettingResult applySetting(const Model& model, std::string_view setting, Plan& plan)
{
    const size_t equals = setting.rfind('=');
    if (equals == std::string_view::npos || equals == 0)
        throw UsageError(
            fmt::format("\"{}\" is not of the form GLOB=TIER, such as '*ffn_down*=Q6_K'.", printable(setting)));
    const std::string glob(setting.substr(0, equals));
    const Tier& tier = model.format().tierNamed(setting.substr(equals + 1));

    Skips skips;
    // Labels are tried only where names and ids give nothing, so they never widen a match.
    for (const bool byLabel : {false, true}) {
        std::vector<size_t> matches;
        for (size_t index = 0; index < model.tensors().size(); ++index) {
            const Tensor& tensor = model.tensors()[index];
            if (tensor.isWithinReachOf(glob)
                && (globMatches(glob, byLabel ? tensor.label : tensor.name) || globMatches(glob, tensor.id)))
                matches.push_back(index);
        }
        Skips passedOver = assignTier(model, matches, &tier, plan);
        if (passedOver.size() < matches.size())
            return {matches, passedOver};
        if (skips.empty())
            skips = std::move(passedOver);
    }
    if (skips.empty())
        failOn(model.source().mainFile(), fmt::format("no tensor matches \"{}\"", glob));
    failOn(model.source().mainFile(),
           fmt::format("no tensor that matches \"{}\" can take that tier; {} {}", glob, skips.front().id,
                       skips.front().why));
}

Options chooseOptions(const Model& model, const OptionChoices& choices, PlanOptions& options)
{
    Options unheeded;
    for (const auto& [option, choice] : choices) {
        if (model.target().heeds(*option))
            option->set(options, choice);
        else
            unheeded.push_back(option);
    }
    return unheeded;
}

Skips applyOptions(const Model& model, PlanOptions options, Plan& plan)
{
    plan.options = std::move(options);
    Skips skips;
    for (size_t index = 0; index < plan.tensors.size(); ++index) {
        const Tier* tier = plan.tensors[index].tier;
        if (const std::string why = tier ? model.target().offer(index, *tier, plan.options).unavailable : "";
            !why.empty()) {
            skips.push_back(skipOf(model.tensors()[index], *tier, why));
            plan.tensors[index] = {};
        }
    }
    return skips;
}

void requirePlaceable(const Model& model, const Placement& placement)
{
    if (const std::string why = model.target().whyUnplaceable(placement); !why.empty())
        failOn(model.source().mainFile(), why);
}

const Preset* matchingPreset(const Model& model, const Plan& plan)
{
    // Presets can coincide on a small model, and then the one asked for names the file.
    const auto presets = model.target().presets();
    if (const auto asked = std::ranges::find(presets, plan.preset, &Preset::name);
        asked != presets.end() && givesSameFile(model, plan, *asked))
        return &*asked;
    const auto found = std::ranges::find_if(presets, [&](const Preset& preset) {
        return preset.name != plan.preset && givesSameFile(model, plan, preset);
    });
    return found == presets.end() ? nullptr : &*found;
}

bool givesSameModel(const Plan& left, const Plan& right)
{
    return left.options == right.options
        && std::ranges::equal(left.tensors, right.tensors, {}, &Assignment::tier, &Assignment::tier);
}

Outcome outcomeOf(const Model& model, size_t index, const Plan& plan)
{
    const Tensor& tensor = model.tensors()[index];
    if (tensor.isInProjector && !plan.options.keepsProjector)
        return {nullptr, "none", 0};
    if (const Tier* tier = model.target().encodedTier(index, plan))
        return {tier, tier->name, model.target().offer(index, *tier, plan.options).bytes};
    return {tensor.tier, tensor.tier ? tensor.tier->name : tensor.type, tensor.bytes};
}

} // namespace tierscope
