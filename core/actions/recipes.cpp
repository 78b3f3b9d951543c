#include "actions/recipes.h"

#include "actions/open.h"
#include "base/text.h"
#include "gguf/presets/recipe.h"
#include "gguf/presets/recipe_choices.h"
#include "planning/plan_file.h"
#include "planning/preview.h"
#include "platform/output_file.h"
#include "platform/system.h"
#include "storage/json_file.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

void requireRecipes(const Model& model)
{
    if (!model.target().traits().takesRecipes)
        failOn(model.source().mainFile(),
               fmt::format("a llama-quantize recipe is for GGUF models, and this is {}", model.format().name()));
}

void writeRecipe(const Model& model, const Plan& plan, const RecipeReport& recipe, const std::filesystem::path& file)
{
    refuseSource(model, plan, file);
    if (holdsAnything(file)) {
        const std::vector<std::string> words = wordsOf(readTextFile(file));
        if (!std::ranges::all_of(words,
                                 [](const std::string& word) { return word.starts_with('^') && contains(word, "$="); }))
            failOn(file, "this file exists and is not a recipe that Tierscope wrote, so it is not replaced");
    }
    writeWholeFile(file, recipe.text);
}

/// A pasted command's paths are often another machine's, so failing the path itself, its last step is tried.
std::filesystem::path findNamedFile(std::string name, const std::filesystem::path& recipe, const Model& model)
{
    name = withHomeExpanded(name);
    std::ranges::replace(name, '\\', '/');
    for (const std::filesystem::path& tail : {std::filesystem::path(name), std::filesystem::path(name).filename()}) {
        for (const std::filesystem::path& folder :
             {recipe.parent_path(), std::filesystem::path(), model.source().mainFile().parent_path()}) {
            if (std::error_code ignored; std::filesystem::is_regular_file(folder / tail, ignored))
                return folder / tail;
        }
    }
    return {};
}

/// A matrix that the user has chosen stays.
void adoptImportance(const Model& model, gguf::RecipeFile& recipe, PlanOptions& options)
{
    if (recipe.importance.empty() || (options.importance && options.importance->file()->isAt(recipe.importance)))
        return;
    const std::string flag = "--imatrix " + printable(recipe.importance.string());
    if (options.importance) {
        recipe.remarks.push_back(
            fmt::format("{} is passed over, since {} is in use", flag, options.importance->file()->name()));
        return;
    }
    try {
        options.importance = openImportance(recipe.importance, model);
        recipe.remarks.push_back(flag + " is in use");
    } catch (const Error& error) {
        const std::string_view cause = error.what();
        recipe.remarks.push_back(fmt::format("{} is passed over: {}", flag, cause.substr(0, cause.size() - 1)));
    }
}

} // namespace

RecipeReport makeRecipe(const Model& model, const Plan& plan, const std::filesystem::path& file)
{
    requireRecipes(model);
    const Preview preview = previewOf(model, plan);
    auto output = model.target().outputFile({}, preview.preset, preview.bitsPerWeight);
    // llama-quantize replaces its output without asking.
    const std::string stem = (output.parent_path() / output.stem()).string();
    for (int number = 2; nameIsTaken(output); ++number)
        output = fmt::format("{}-{}.gguf", stem, number);
    gguf::Recipe recipe = gguf::recipeOf(model, plan, file.empty() ? "recipe.txt" : file, output);
    RecipeReport report{std::move(recipe.text), std::move(recipe.command), std::move(recipe.notes)};
    for (const auto& [index, why] : recipe.inexpressible)
        report.skipped.push_back({model.tensors()[index].id, "a recipe cannot express it: " + why});
    if (!file.empty())
        writeRecipe(model, plan, report, file);
    return report;
}

AppliedRecipe applyRecipe(const Model& model, const RecipeRequest& request, Plan& plan)
{
    requireRecipes(model);
    gguf::RecipeFile recipe = gguf::readRecipeFile(request.file, [&](const std::string& name) {
        return request.opensNamedFiles ? findNamedFile(name, request.file, model) : std::filesystem::path();
    });
    if (recipe.type && !request.preset.empty() && !equalsIgnoringCase(recipe.type->name, request.preset)) {
        recipe.remarks.push_back(fmt::format("its type {} is passed over, since the preset {} was asked for",
                                             recipe.type->name, printable(request.preset)));
        recipe.type.reset();
    }
    PlanOptions options = plan.options;
    adoptImportance(model, recipe, options);
    const gguf::RecipeChoices chosen = gguf::chooseByRecipe(model, recipe, options);

    plan.options = std::move(options);
    if (recipe.type) {
        plan.preset = chosen.preset ? chosen.preset->name : "";
        plan.rules.clear();
    }
    AppliedRecipe applied{.remarks = recipe.remarks};
    append(applied.remarks, chosen.remarks);
    for (size_t index = 0; index < chosen.choices.size(); ++index) {
        const std::optional<PresetChoice>& choice = chosen.choices[index];
        if (!choice)
            continue;
        const Tensor& tensor = model.tensors()[index];
        if (choice->tier || !choice->wanted || recipe.type) {
            plan.tensors[index] = {choice->tier};
            applied.decided.push_back(index);
        }
        if (choice->tier != choice->wanted)
            applied.skips.push_back(choice->tier ? fallbackSkipOf(tensor, *choice)
                                                 : skipOf(tensor, *choice->wanted, choice->why));
    }
    for (const std::string& item : chosen.idle)
        applied.skips.push_back({item, "is in the recipe but decides no tensor"});
    return applied;
}

} // namespace tierscope
