#include "cli/mix_arguments.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/progress_line.h"
#include "formats/formats.h"
#include "formats/runtimes.h"
#include "planning/preview.h"

#include <fmt/format.h>

#include <iostream>
#include <set>

namespace tierscope::cli {
namespace {

void applyCompute(const Arguments& arguments, Mix& mix)
{
    if (mix.model->hasGraphOptions() && !arguments.compute.empty())
        mix.plan.options.compute = arguments.compute == "fp16" ? Compute::Fp16 : Compute::Fp32;
}

/// On its own model a plan's importance matrix must be there. On another, it is used only if it fits.
void inheritImportance(const PlanFile& file, Mix& mix)
{
    std::error_code ignored;
    const bool isOwn = file.model.empty() || std::filesystem::equivalent(file.model, mix.model->path(), ignored);
    try {
        mix.plan.options.importance = openImportance(file.importance, *mix.model);
        if (!isOwn)
            mix.notes.push_back(
                fmt::format("The plan was made for {}, and its importance matrix {} is in use; --imatrix replaces it.",
                            printable(file.model.filename().string()), printable(file.importance.filename().string())));
    } catch (const Error& error) {
        if (isOwn)
            throw;
        mix.notes.push_back(fmt::format("The plan's importance matrix is not in use. {}", error.what()));
    }
}

/// Whatever a later step decides, it has the last word on.
void replaceSkips(Mix& mix, const std::vector<size_t>& decided, const Skips& skips)
{
    std::set<std::string_view> ids;
    for (const size_t tensor : decided)
        ids.insert(mix.model->tensors()[tensor].id);
    std::erase_if(mix.skipped, [&](const Skip& skip) { return ids.contains(skip.id); });
    mix.skipped.insert(mix.skipped.end(), skips.begin(), skips.end());
}

void applyRecipeFile(const std::string& file, Mix& mix)
{
    const Plan before = mix.plan;
    const Skips skips = applyRecipe(*mix.model, file, mix.plan);
    std::vector<size_t> changed;
    for (size_t index = 0; index < before.tensors.size(); ++index) {
        if (before.tensors[index] != mix.plan.tensors[index])
            changed.push_back(index);
    }
    replaceSkips(mix, changed, skips);
}

void fitOrPredict(const Arguments& arguments, Mix& mix)
{
    const Model& model = *mix.model;
    const bool fits = !arguments.fit.empty();
    const uint64_t budget = fits ? parseSize(arguments.fit, model.weights(), "--fit") : 0;
    const Tiers allowed = tiersNamed(model, arguments.allowed);
    const DamageModel damage = mix.sensitivities.empty()
        ? DamageModel(model)
        : DamageModel(model, readSensitivityFile(mix.sensitivities, model));
    Analysis analysis(mix.model, cacheFor(arguments));
    ProgressLine progress("Measuring");
    const Rows rows = measureRows(model, analysis, mix.plan, fits && allowed.empty() ? mainstreamTiers(model) : allowed,
                                  progress.watch(arguments.task));
    if (fits) {
        const Fitter fitter(model, mix.plan, rows, damage, allowed, {.output = asOutput(arguments.output)});
        mix.plan = fitter.fit(budget);
        std::vector<size_t> free = fittableTensors(model, mix.plan.options);
        std::erase_if(free, [&](size_t index) { return mix.plan.tensors[index].pinned; });
        replaceSkips(mix, free, fitter.skips());
    }
    mix.damage = damage.damageOf(model, mix.plan, rows);
    append(mix.notes, damage.notes(mix.plan.options));
}

} // namespace

void printNotes(const std::vector<std::string>& notes)
{
    for (const std::string& note : notes)
        std::cerr << note << '\n';
}

std::optional<Cache> cacheFor(const Arguments& arguments)
{
    return arguments.noCache ? std::nullopt : std::optional(Cache::forThisUser());
}

Tiers tiersNamed(const Model& model, const std::vector<std::string>& names)
{
    Tiers tiers;
    for (const std::string& name : names) {
        if (const Tier* tier = &tierNamed(model.family(), trimmed(name)); std::ranges::count(tiers, tier) == 0)
            tiers.push_back(tier);
    }
    return tiers;
}

Mix withOptions(ModelPtr opened, const Arguments& arguments)
{
    Mix mix{std::move(opened)};
    const Model& model = *mix.model;
    mix.plan = emptyPlan(model);
    mix.notes = model.notes();
    const auto file = arguments.plan.empty() ? std::nullopt : std::optional(readPlanFile(arguments.plan));
    if (!arguments.importance.empty())
        mix.plan.options.importance = openImportance(arguments.importance, model);
    else if (file && !file->importance.empty())
        inheritImportance(*file, mix);
    if (mix.plan.options.importance)
        append(mix.notes, mix.plan.options.importance->notes());
    mix.sensitivities = arguments.sensitivity.empty() && file ? file->sensitivities.string() : arguments.sensitivity;
    if (file)
        mix.skipped = applyPlanFile(model, *file, mix.plan);
    if (file && !arguments.planOutput.empty())
        mix.snapshots = openSnapshots(model, *file, mix.plan, mix.notes);
    if (model.hasGraphOptions())
        mix.plan.options.blockSize = arguments.blockSize.value_or(mix.plan.options.blockSize);
    else if (arguments.blockSize || !arguments.compute.empty())
        mix.notes.push_back(
            fmt::format("--block-size and --compute have no effect on a {} model.", familyName(model.family())));
    applyCompute(arguments, mix);
    return mix;
}

Mix openWithMix(const Arguments& arguments)
{
    Mix mix = withOptions(openModel(arguments.model), arguments);
    const Model& model = *mix.model;
    const bool isBare =
        arguments.plan.empty() && arguments.recipe.empty() && arguments.settings.empty() && arguments.fit.empty();
    if (isBare || !arguments.preset.empty()) {
        mix.skipped = applyPreset(
            model, presetNamed(model, arguments.preset.empty() ? model.defaultPreset() : arguments.preset), mix.plan);
        applyCompute(arguments, mix);
    }
    if (!arguments.recipe.empty())
        applyRecipeFile(arguments.recipe, mix);
    for (const std::string& setting : arguments.settings) {
        const SettingResult result = applySetting(model, setting, mix.plan);
        replaceSkips(mix, result.matches, result.skips);
    }
    if (!arguments.split.empty())
        mix.plan.splitBytes = std::max<uint64_t>(parseSize(arguments.split, model.weights(), "--split"), 1);
    if (!arguments.fit.empty() || !arguments.sensitivity.empty())
        fitOrPredict(arguments, mix);
    return mix;
}

} // namespace tierscope::cli
