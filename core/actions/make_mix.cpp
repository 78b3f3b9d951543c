#include "actions/make_mix.h"

#include "actions/open.h"
#include "actions/recipes.h"
#include "base/text.h"
#include "base/typed_size.h"
#include "planning/comparison.h"
#include "planning/plan_file.h"
#include "planning/preview.h"
#include "report/plan_report.h"
#include "storage/json_file.h"

#include <fmt/format.h>

#include <set>

namespace tierscope {
namespace {

std::string_view nounOf(const PlanFile& file)
{
    return file.rounding == Rounding::Feedback ? "calibration" : "importance matrix";
}

/// `known` is a matrix that need not be read again. Unless the matrix is required, one that cannot be used is a note.
ImportancePtr importanceOf(const PlanFile& file, const ImportancePtr& known, bool isRequired, Mix& mix)
try {
    if (file.importance.empty())
        return nullptr;
    const bool isKnown = known && known->rounding() == file.rounding && known->file()->isAt(file.importance);
    return isKnown ? known : openImportance(file.importance, *mix.model, file.rounding);
} catch (const Error& error) {
    if (isRequired)
        throw;
    mix.notes.push_back(fmt::format("The plan's {} is not in use. {}", nounOf(file), error.what()));
    return nullptr;
}

/// On its own model a plan's importance matrix must be there. On another, it is used only if it fits.
void inheritImportance(const PlanFile& file, const MixRequest& request, Mix& mix)
{
    std::error_code ignored;
    const bool isOwn = file.model.empty() || file.model == mix.model->source().path()
        || std::filesystem::equivalent(file.model, mix.model->source().path(), ignored);
    mix.plan.options.importance = importanceOf(file, nullptr, isOwn && !request.isForEditing, mix);
    if (mix.plan.options.importance && !isOwn)
        mix.notes.push_back(fmt::format("The plan was made for {}, and its {} {} is in use.",
                                        printable(file.model.filename().string()), nounOf(file),
                                        mix.plan.options.importance->file()->name()));
}

void chooseImportance(const MixRequest& request, const std::optional<PlanFile>& file, const NewCalibration& calibration,
                      Mix& mix)
{
    ImportancePtr& importance = mix.plan.options.importance;
    if (calibration) {
        importance = *calibration;
    } else if (!request.calibration.empty()) {
        importance = openImportance(request.calibration, *mix.model, Rounding::Feedback);
    } else if (!request.importance.empty()) {
        importance = openImportance(request.importance, *mix.model);
    } else if (file) {
        inheritImportance(*file, request, mix);
    }
    if (importance)
        append(mix.notes, importance->notes());
}

Remarks remarksOnSensitivities(const PlanFile& file)
{
    std::error_code ignored;
    if (file.sensitivities.empty() || std::filesystem::exists(file.sensitivities, ignored))
        return {};
    return {fmt::format("its sensitivity file {} is missing", printable(file.sensitivities.string()))};
}

void readSnapshots(const PlanFile& file, Mix& mix)
{
    for (const PlanFile& snapshot : file.snapshots) {
        Plan plan;
        plan.options.importance = importanceOf(snapshot, mix.plan.options.importance, false, mix);
        append(mix.notes, describeSkips(applyPlanFile(*mix.model, snapshot, plan)));
        append(mix.notes, notesOnFile(file.path, snapshot.remarks));
        mix.snapshots.push_back({snapshot.name, std::move(plan), snapshot.comparedFile});
    }
    mix.scores = file.scores;
}

void applyRecipeFile(const MixRequest& request, Mix& mix)
{
    const bool hadImportance = mix.plan.options.importance != nullptr;
    const AppliedRecipe applied = applyRecipe(*mix.model, {request.recipe, request.preset}, mix.plan);
    replaceSkips(mix, applied.decided, applied.skips);
    append(mix.notes, notesOnFile(request.recipe, applied.remarks));
    if (mix.plan.options.importance && !hadImportance)
        append(mix.notes, mix.plan.options.importance->notes());
}

void place(const MixRequest& request, Mix& mix)
{
    const Model& model = *mix.model;
    Placement& placement = mix.placement = mix.plan.placement.value_or(Placement());
    placement.contextTokens = request.contextTokens.value_or(placement.contextTokens);
    placement.cacheType = request.cacheType.value_or(placement.cacheType);
    const bool hasExperts = std::ranges::any_of(model.tensors(), isRouted, &Tensor::role);
    if (request.cpuExperts && hasExperts)
        std::tie(placement.cpuExperts, placement.fitSetsExperts) = std::pair(*request.cpuExperts, false);
    if (!request.headroom.empty())
        std::tie(placement.headroom, placement.fitSetsHeadroom) =
            std::pair(trimmed(request.headroom) == "0" ? 0 : parseSize(request.headroom, {}, "--headroom"), false);
    if (!model.target().traits().takesPlacement) {
        if (request.cacheType || request.cpuExperts || !request.headroom.empty())
            mix.notes.push_back(
                fmt::format("--kv-cache, --cpu-experts, --experts-on-cpu and --headroom have no effect on {} models.",
                            model.format().name()));
        return;
    }
    if (request.cpuExperts && !hasExperts)
        mix.notes.emplace_back("Keeping experts on the CPU has no effect, since the model has no experts.");
    requirePlaceable(model, placement);
    if (request.places() || mix.plan.placement)
        mix.plan.placement = placement;
}

} // namespace

void replaceSkips(Mix& mix, const std::vector<size_t>& decided, const Skips& skips)
{
    std::set<std::string_view> ids;
    for (const size_t tensor : decided)
        ids.insert(mix.model->tensors()[tensor].id);
    std::erase_if(mix.skipped, [&](const Skip& skip) { return ids.contains(skip.id); });
    mix.skipped.insert(mix.skipped.end(), skips.begin(), skips.end());
}

void requireScales(const Mix& mix)
{
    if (mix.plan.options.activations == Activations::Static && !mix.plan.options.hasRanges())
        failOn(mix.model->source().mainFile(),
               "static activations take their scales from a calibration that this Tierscope made", Remedy::Calibrate);
}

Tiers tiersNamed(const Model& model, const std::vector<std::string>& names)
{
    Tiers tiers;
    for (const std::string& name : names) {
        if (const Tier* tier = &model.format().tierNamed(trimmed(name)); std::ranges::count(tiers, tier) == 0)
            tiers.push_back(tier);
    }
    return tiers;
}

DamageModelPtr openDamageModel(const Model& model, const std::filesystem::path& sensitivities)
{
    return sensitivities.empty() ? std::make_shared<DamageModel>(model)
                                 : std::make_shared<DamageModel>(model, readSensitivityFile(sensitivities, model));
}

Skips applyMixFile(const Model& model, const std::filesystem::path& path, Plan& plan)
{
    Skips skips;
    Remarks remarks;
    if (looksLikePlan(path)) {
        const PlanFile file = readPlanFile(path);
        skips = applyPlanFile(model, file, plan);
        remarks = remarksOn(model, file, plan);
        append(remarks, remarksOnSensitivities(file));
    } else {
        AppliedRecipe applied = applyRecipe(model, {path}, plan);
        skips = std::move(applied.skips);
        remarks = std::move(applied.remarks);
    }
    for (std::string& remark : remarks)
        skips.push_back({printable(path.filename().string()), std::move(remark)});
    return skips;
}

Mix startMix(ModelPtr model, const MixRequest& request, const NewCalibration& calibration)
{
    Mix mix{.plan = emptyPlan(*model), .notes = model->source().notes()};
    mix.model = std::move(model);
    const auto file = request.plan.empty() ? std::nullopt : std::optional(readPlanFile(request.plan));
    chooseImportance(request, file, calibration, mix);
    mix.allowed = tiersNamed(*mix.model, request.allowed);
    mix.sensitivities = request.sensitivities.empty() && file ? file->sensitivities : request.sensitivities;
    if (file) {
        mix.skipped = applyPlanFile(*mix.model, *file, mix.plan);
        append(mix.notes, notesOnFile(file->path, remarksOn(*mix.model, *file, mix.plan)));
        if (request.sensitivities.empty() && !request.isForEditing)
            append(mix.notes, notesOnFile(file->path, remarksOnSensitivities(*file)));
        if (request.keepsSnapshots)
            readSnapshots(*file, mix);
    }
    for (const Option* option : chooseOptions(*mix.model, request.options, mix.plan.options))
        mix.notes.push_back(fmt::format("{} has no effect on {}.", option->flag(),
                                        option == &projectorOption()
                                            ? "a model without one"
                                            : fmt::format("a {} model", mix.model->format().name())));
    return mix;
}

Mix makeMix(ModelPtr opened, const MixRequest& request, const NewCalibration& calibration)
{
    Mix mix = startMix(std::move(opened), request, calibration);
    const Model& model = *mix.model;
    const bool isBare = request.plan.empty() && request.like.empty() && request.recipe.empty()
        && request.settings.empty() && !request.fits();
    if (isBare || !request.preset.empty()) {
        const std::string_view name = request.preset.empty() ? model.target().traits().defaultPreset : request.preset;
        mix.skipped = applyPreset(model, presetNamed(model, name), mix.plan);
    }
    if (request.preset.empty() && request.plan.empty() && (isBare || request.fits()))
        mix.plan.options.compute = mix.plan.options.usualCompute();
    chooseOptions(model, request.options, mix.plan.options);
    if (!request.like.empty()) {
        mix.skipped = adoptMix(model, compareHeaders(model, *openModel(request.like)), mix.plan);
        chooseOptions(model, request.options, mix.plan.options);
    }
    if (!request.recipe.empty())
        applyRecipeFile(request, mix);
    for (const std::string& setting : request.settings) {
        const SettingResult result = applySetting(model, setting, mix.plan);
        replaceSkips(mix, result.matches, result.skips);
    }
    if (!request.split.empty())
        mix.plan.splitBytes =
            std::max<uint64_t>(parseSize(request.split, sizeBasisOf(model, withoutProjector(mix.plan)), "--split"), 1);
    place(request, mix);
    return mix;
}

} // namespace tierscope
