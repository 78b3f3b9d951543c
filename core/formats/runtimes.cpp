#include "formats/runtimes.h"

#include "base/error.h"
#include "base/json_file.h"
#include "base/output_file.h"
#include "base/text.h"
#include "eval/llama_runner.h"
#include "eval/onnx_runner.h"
#include "gguf/importance_file.h"
#include "gguf/recipe.h"
#include "planning/plan_file.h"
#include "planning/preview.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

const gguf::GgufModel& asGguf(const Model& model, std::string_view what)
{
    if (!worksWithLlamaTools(model))
        failOn(model.mainFile(),
               fmt::format("{} is for GGUF models, and this is {}", what, familyName(model.family())));
    return dynamic_cast<const gguf::GgufModel&>(model);
}

} // namespace

std::unique_ptr<Runner> runnerFor(const Model& model, const RunnerOptions& options, const Task& task)
{
    return worksWithLlamaTools(model) ? makeLlamaRunner(model, options) : makeOnnxRunner(model, options, task);
}

bool worksWithLlamaTools(const Model& model)
{
    return model.family() == TierFamily::Gguf;
}

void makeImportance(const Model& model, const Workload& text, const RunnerOptions& options,
                    const std::filesystem::path& output, const Task& task)
{
    asGguf(model, "making an importance matrix");
    refuseSource(model, {}, output);
    try {
        if (holdsAnything(output))
            gguf::readImportanceFile(std::make_shared<InputFile>(output));
    } catch (const Error&) {
        failOn(output, "this file exists and is not an importance matrix, so it is not replaced");
    }
    makeImportanceFile(model, text, options, output, task);
}

RecipeReport recipeFor(const Model& model, const Plan& plan, const std::filesystem::path& file)
{
    const gguf::GgufModel& source = asGguf(model, "a llama-quantize recipe");
    const Preview preview = previewOf(model, plan);
    auto output = model.outputFile({}, preview.preset, preview.bitsPerWeight);
    // llama-quantize replaces its output without asking.
    const std::string stem = (output.parent_path() / output.stem()).string();
    for (int number = 2; nameIsTaken(output); ++number)
        output = fmt::format("{}-{}.gguf", stem, number);
    gguf::Recipe recipe = gguf::recipeOf(source, plan, file, output);
    RecipeReport report{std::move(recipe.text), std::move(recipe.command), std::move(recipe.notes)};
    for (const auto& [index, why] : recipe.inexpressible)
        report.skipped.push_back({model.tensors()[index].id, "a recipe cannot express it: " + why});
    return report;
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

Skips applyRecipe(const Model& model, const std::filesystem::path& file, Plan& plan)
{
    const auto [choices, idle] = gguf::readRecipe(asGguf(model, "a llama-quantize recipe"), file, plan.options);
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
