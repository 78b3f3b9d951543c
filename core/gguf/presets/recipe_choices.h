#pragma once

#include "gguf/presets/recipe_file.h"
#include "model/model.h"

namespace tierscope::gguf {

struct RecipeChoices {
    /// One for each tensor, and absent where the recipe says nothing of it. One that wants no tier leaves it alone.
    std::vector<std::optional<PresetChoice>> choices;
    /// The preset that the command's type stands for, if any.
    const Preset* preset = nullptr;
    /// The items that decide no tensor.
    std::vector<std::string> idle;
    /// What else had no effect on this model, as clauses.
    std::vector<std::string> remarks;
};

/// The types that llama-quantize 1.0.0 gives. The model's target must be GGUF.
RecipeChoices chooseByRecipe(const Model& model, const RecipeFile& recipe, const PlanOptions& options);

} // namespace tierscope::gguf
