#pragma once

#include "planning/mix.h"

/// Recipes are llama-quantize's. Asked of a model that is not to be GGUF, each of these is an Error that says so.
namespace tierscope {

bool takesRecipes(const Model& model);

/// A plan as a --tensor-type-file for llama-quantize.
struct RecipeReport {
    std::string text;
    std::string command;
    std::vector<std::string> notes;
    /// What a recipe cannot express.
    Skips skipped;
};

/// Writes the recipe to the file, which may be nothing but an earlier recipe. Without a file it is only returned, and
/// its command calls it recipe.txt.
RecipeReport makeRecipe(const Model& model, const Plan& plan, const std::filesystem::path& file);

/// Changes the tensors that its patterns match. Returns their fallbacks, and the patterns that match nothing.
Skips applyRecipe(const Model& model, const std::filesystem::path& file, Plan& plan);

} // namespace tierscope
