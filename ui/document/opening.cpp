#include "document/opening.h"

#include "base/error.h"
#include "formats/formats.h"
#include "planning/plan_file.h"

#include <fmt/format.h>

namespace tierscope::ui {
namespace {

Opened startFrom(const ModelPtr& model)
{
    return {model,
            emptyPlan(*model),
            {},
            readingOrder(model->tensors()),
            model->notes(),
            {},
            std::make_shared<DamageModel>(*model)};
}

Opened openPlan(const std::filesystem::path& path, const ModelPtr& current)
{
    const PlanFile file = readPlanFile(path);
    std::error_code ignored;
    const bool isFound = std::filesystem::exists(file.model, ignored);
    if (!isFound && !current)
        failOn(path,
               fmt::format("this plan's model {} is missing, so open the model first and then the plan",
                           file.model.string()));
    Opened opened = startFrom(isFound ? openModel(file.model) : current);
    opened.planPath = path;
    if (!isFound)
        opened.notes.emplace_back("The plan's own model is missing, so it was applied to the open one.");
    opened.plan = openPlanFor(*opened.model, file, nullptr, opened.notes);
    opened.snapshots = openSnapshots(*opened.model, file, opened.plan, opened.notes);
    try {
        if (!file.sensitivities.empty())
            opened.damage =
                std::make_shared<DamageModel>(*opened.model, readSensitivityFile(file.sensitivities, *opened.model));
    } catch (const Error& error) {
        opened.notes.push_back(fmt::format("The plan's sensitivities are not in use. {}", error.what()));
    }
    return opened;
}

} // namespace

Opened openPath(const std::filesystem::path& path, const ModelPtr& current)
{
    if (looksLikePlan(path))
        return openPlan(path, current);
    Opened opened = startFrom(openModel(path));
    const Model& model = *opened.model;
    if (std::ranges::none_of(model.tensors(), &Tensor::isQuantised))
        applyPreset(model, presetNamed(model, model.defaultPreset()), opened.plan);
    return opened;
}

} // namespace tierscope::ui
