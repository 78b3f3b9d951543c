// How what a plan's file says becomes a plan for one model.
#include "base/error.h"
#include "base/text.h"
#include "planning/plan_file.h"
#include "planning/rules.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

/// An unknown name in a file is the file's fault, and not bad usage.
template <typename Find>
const auto& namedInPlan(const PlanFile& file, std::string_view owner, Find find)
{
    try {
        return *find();
    } catch (const Error& error) {
        throw Error(fmt::format("{}: {}: {}", printable(file.path.string()), printable(owner), error.what()));
    }
}

const Tier* tierInPlan(const Model& model, const PlanFile& file, const std::string& name, std::string_view owner)
{
    return &namedInPlan(file, owner, [&] { return &model.format().tierNamed(trimmed(name)); });
}

std::vector<Rule> rulesInPlan(const Model& model, const PlanFile& file)
{
    std::vector<Rule> rules;
    for (const PlanFile::NamedRule& named : file.rules) {
        const Tier* tier = tierInPlan(model, file, named.tier, fmt::format("rule {}", rules.size() + 1));
        rules.emplace_back(named.rule).tier = tier;
    }
    return rules;
}

const Preset* findPresetInPlan(const Model& model, const PlanFile& file)
{
    const auto presets = model.target().presets();
    const auto found = std::ranges::find_if(
        presets, [&](const Preset& preset) { return equalsIgnoringCase(preset.name, file.preset); });
    return found == presets.end() ? nullptr : &*found;
}

std::vector<size_t> unlistedTensors(const Model& model, const PlanFile& file)
{
    std::set<std::string_view> listed;
    for (const PlanFile::Entry& entry : file.tensors)
        listed.insert(entry.id);
    std::vector<size_t> unlisted;
    for (const Tensor& tensor : model.tensors()) {
        if (tensor.isAdjustable() && !tensor.isInProjector && !listed.contains(tensor.id))
            unlisted.push_back(model.indexOf(tensor));
    }
    return unlisted;
}

bool isForAnotherModel(const Model& model, const PlanFile& file)
{
    return file.tensorCount
        && (file.tensorCount != model.tensors().size()
            || !std::ranges::all_of(file.tensors,
                                    [&](const PlanFile::Entry& entry) { return model.source().find(entry.id); }));
}

/// Tensors that only this model has, such as those of deeper layers, follow the plan's rules or else its preset.
Skips extendToUnlisted(const Model& model, const PlanFile& file, Plan& plan)
{
    Plan extended = emptyPlan(model);
    extended.options = plan.options;
    if (const Preset* preset = findPresetInPlan(model, file))
        applyPreset(model, *preset, extended);
    applyRules(model, plan.rules, extended);
    Skips skips;
    for (const size_t index : unlistedTensors(model, file)) {
        plan.tensors[index] = extended.tensors[index];
        skips.push_back(
            {model.tensors()[index].id,
             fmt::format("is in the model but not in the plan, so it {}",
                         plan.tensors[index].tier ? "follows the plan's rules and preset" : "is left alone")});
    }
    return skips;
}

Skips followListedTensors(const Model& model, const PlanFile& file, Plan& plan)
{
    const Preset* preset = findPresetInPlan(model, file);
    plan.preset = preset ? std::string(preset->name) : file.preset;
    Skips skips;
    for (const PlanFile::Entry& entry : file.tensors) {
        if (const Tensor* tensor = model.source().find(entry.id))
            plan.tensors[model.indexOf(*tensor)] = {
                entry.tier.empty() ? nullptr : tierInPlan(model, file, entry.tier, "tensor " + entry.id),
                file.pinned.contains(entry.id)};
        else
            skips.push_back({printable(entry.id), "is in the plan but not in the model"});
    }
    plan.rules = rulesInPlan(model, file);
    if (skips.size() == file.tensors.size())
        failOn(file.path, fmt::format("none of this plan's tensors is in {}", model.source().name()));
    std::ranges::move(applyOptions(model, plan.options, plan), std::back_inserter(skips));
    if (isForAnotherModel(model, file))
        std::ranges::move(extendToUnlisted(model, file, plan), std::back_inserter(skips));
    return skips;
}

Skips followPresetAndRules(const Model& model, const PlanFile& file, Plan& plan)
{
    Skips skips;
    if (!file.preset.empty()) {
        skips = applyPreset(model, namedInPlan(file, "preset", [&] { return &presetNamed(model, file.preset); }), plan);
        chooseOptions(model, file.options, plan.options);
    }
    applyRules(model, rulesInPlan(model, file), plan);
    std::set<std::string_view> caught;
    const std::vector<RuleCatch> catches = catchesOf(model, plan);
    for (const RuleCatch& each : catches) {
        for (const size_t index : each.tensors)
            caught.insert(model.tensors()[index].id);
    }
    std::erase_if(skips, [&](const Skip& skip) { return caught.contains(skip.id); });
    for (size_t number = 0; number < catches.size(); ++number) {
        const Tier& tier = *plan.rules[number].tier;
        for (const size_t index : catches[number].unable)
            skips.push_back(
                skipOf(model.tensors()[index], tier, model.target().offer(index, tier, plan.options).unavailable));
        if (catches[number].tensors.empty() && catches[number].unable.empty())
            skips.push_back({fmt::format("rule {}", number + 1), "is in the plan but decides no tensor"});
    }
    for (const std::string& id : file.pinned) {
        if (const Tensor* tensor = model.source().find(id))
            plan.tensors[model.indexOf(*tensor)].pinned = true;
    }
    return skips;
}

} // namespace

Skips applyPlanFile(const Model& model, const PlanFile& file, Plan& plan)
{
    if (!file.format.empty() && !equalsIgnoringCase(file.format, model.format().name()))
        failOn(file.path,
               fmt::format("this plan is for the format {}, and {} is {}", file.format, model.source().name(),
                           model.format().name()));
    Plan loaded = emptyPlan(model);
    loaded.options.importance = plan.options.importance;
    chooseOptions(model, file.options, loaded.options);
    Skips skips =
        file.tensors.empty() ? followPresetAndRules(model, file, loaded) : followListedTensors(model, file, loaded);
    if (model.target().traits().takesPlacement)
        loaded.placement = file.placement;
    loaded.goal = file.goal;
    loaded.splitBytes = file.splitBytes;
    plan = std::move(loaded);
    return skips;
}

std::vector<std::string> remarksOn(const Model& model, const PlanFile& file, const Plan& plan)
{
    std::vector<std::string> remarks = file.remarks;
    const bool hasPresetOrRules = !file.preset.empty() || !file.rules.empty();
    const size_t unlisted = isForAnotherModel(model, file) ? 0 : unlistedTensors(model, file).size();
    if (unlisted > 0 && file.tensors.empty() && !hasPresetOrRules)
        remarks.emplace_back("it gives no tensor a tier, and has no preset and no rules");
    if (unlisted > 0 && !file.tensors.empty() && hasPresetOrRules)
        remarks.push_back(
            fmt::format(R"(it has "tensors", so its preset and rules are not applied, and that leaves {} )"
                        R"(alone; to apply them, give those tiers as "rules" too)",
                        countOf(unlisted, "other tensor")));
    if (!file.preset.empty() && !findPresetInPlan(model, file))
        remarks.push_back(fmt::format(R"(the unknown preset "{}" is passed over)", printable(file.preset)));
    std::vector<std::string> unpinned;
    for (const std::string& id : file.pinned) {
        const Tensor* tensor = model.source().find(id);
        // Entries are sorted, and one that the model lacks is among the skips.
        if (tensor ? !plan.tensors[model.indexOf(*tensor)].pinned
                   : !std::ranges::binary_search(file.tensors, id, {}, &PlanFile::Entry::id))
            unpinned.push_back(printable(id));
    }
    if (!unpinned.empty())
        remarks.push_back(fmt::format("there is no tier to pin for {}", listOf(unpinned)));
    return remarks;
}

} // namespace tierscope
