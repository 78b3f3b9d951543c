#pragma once

#include "eval/runner.h"
#include "planning/mix.h"

/// What only one format's runtime can do. Asked of another format, each is an Error that says so.
namespace tierscope {

/// Throws, saying what to install, if the runtime is missing.
std::unique_ptr<Runner> runnerFor(const Model& model, const RunnerOptions& options, const Task& task);

/// Whether llama.cpp's tools apply: recipes, and making an importance matrix.
bool worksWithLlamaTools(const Model& model);

/// It replaces nothing but an earlier importance matrix.
void makeImportance(const Model& model, const Workload& text, const RunnerOptions& options,
                    const std::filesystem::path& output, const Task& task);

/// A plan as a --tensor-type-file for llama-quantize.
struct RecipeReport {
    std::string text;
    std::string command;
    std::vector<std::string> notes;
    /// What a recipe cannot express.
    Skips skipped;
};

/// `file` is the name that the command gives the recipe.
RecipeReport recipeFor(const Model& model, const Plan& plan, const std::filesystem::path& file);
/// It replaces nothing but an earlier recipe.
void writeRecipe(const Model& model, const Plan& plan, const RecipeReport& recipe, const std::filesystem::path& file);

/// Changes the tensors that its patterns match. Returns their fallbacks, and the patterns that match nothing.
Skips applyRecipe(const Model& model, const std::filesystem::path& file, Plan& plan);

} // namespace tierscope
