#include "document/opening.h"

#include "actions/compare_mixes.h"
#include "actions/make_mix.h"
#include "actions/open.h"
#include "base/error.h"
#include "base/text.h"
#include "planning/plan_file.h"
#include "report/plan_report.h"

#include <fmt/format.h>

namespace tierscope::ui {
namespace {

Opened startFrom(Mix mix)
{
    Opened opened{.model = mix.model,
                  .plan = std::move(mix.plan),
                  .readingOrder = readingOrder(mix.model->tensors()),
                  .notes = std::move(mix.notes),
                  .snapshots = std::move(mix.snapshots),
                  .scores = std::move(mix.scores),
                  .grid = LayerGrid::of(mix.model->tensors())};
    refreshFiles(*mix.model, opened.snapshots);
    opened.modelKey = opened.scores.empty() ? "" : modelKeyOf(*mix.model);
    applyPreset(*mix.model, presetNamed(*mix.model, mix.model->target().traits().defaultPreset), opened.yardstick);
    try {
        opened.damage = openDamageModel(*mix.model, mix.sensitivities);
    } catch (const Error& error) {
        opened.notes.push_back(fmt::format("The plan's sensitivities are not in use. {}", error.what()));
        opened.damage = openDamageModel(*mix.model, {});
    }
    return opened;
}

Opened openPlan(const std::filesystem::path& path, const ModelPtr& current, const Task& task)
{
    const PlanFile file = readPlanFile(path);
    std::error_code ignored;
    const bool isFound = isRemoteName(file.model) || std::filesystem::exists(file.model, ignored);
    if (!isFound && !current)
        failOn(path,
               fmt::format("this plan's model {} is missing, so open the model first and then the plan",
                           file.model.string()));
    Mix mix = startMix(isFound ? openModel(file.model, task) : current,
                       {.plan = path, .keepsSnapshots = true, .isForEditing = true});
    if (!isFound)
        mix.notes.emplace_back("The plan's own model is missing, so it was applied to the open one.");
    append(mix.notes, describeSkips(mix.skipped));
    Opened opened = startFrom(std::move(mix));
    opened.planPath = path;
    return opened;
}

} // namespace

Opened openPath(const std::filesystem::path& named, const ModelPtr& current, const Task& task)
{
    std::error_code ignored;
    const std::filesystem::path path =
        std::filesystem::exists(named, ignored) ? std::filesystem::absolute(named).lexically_normal() : named;
    if (!describesModel(path) && looksLikePlan(path))
        return openPlan(path, current, task);
    const ModelPtr model = openModel(path, task);
    const bool isQuantised = std::ranges::any_of(model->tensors(), &Tensor::isQuantised);
    return startFrom(isQuantised ? startMix(model, {}) : makeMix(model, {}));
}

} // namespace tierscope::ui
