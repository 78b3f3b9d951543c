#include "actions/recipes.h"

#include "base/text.h"
#include "gguf/presets/recipe.h"
#include "planning/plan_file.h"
#include "planning/preview.h"
#include "platform/output_file.h"
#include "storage/json_file.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

void requireRecipes(const Model& model)
{
    if (!takesRecipes(model))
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

} // namespace

bool takesRecipes(const Model& model)
{
    return &model.format() == &ggufFormat();
}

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

Skips applyRecipe(const Model& model, const std::filesystem::path& file, Plan& plan)
{
    requireRecipes(model);
    const auto [choices, idle] = gguf::readRecipe(model, file, plan.options);
    Skips skips;
    for (size_t index = 0; index < choices.size(); ++index) {
        const PresetChoice& choice = choices[index];
        const Tensor& tensor = model.tensors()[index];
        if (choice.tier)
            plan.tensors[index] = {choice.tier};
        if (choice.tier != choice.wanted)
            skips.push_back(choice.tier ? fallbackSkipOf(tensor, choice) : skipOf(tensor, *choice.wanted, choice.why));
    }
    for (const std::string& item : idle)
        skips.push_back({item, "is in the recipe but decides no tensor"});
    return skips;
}

} // namespace tierscope
