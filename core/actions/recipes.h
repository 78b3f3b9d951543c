#pragma once

#include "planning/mix.h"

/// Recipes are llama-quantize's. Asked of a model that is not to be GGUF, each of these is an Error that says so.
namespace tierscope {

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

struct RecipeRequest {
    /// A tensor type file, or a pasted command.
    std::filesystem::path file;
    /// One that the user asked for, which a command's own type gives way to.
    std::string preset;
    /// Whether a command's tensor type files and importance matrix are read.
    bool opensNamedFiles = true;
};

struct AppliedRecipe {
    std::vector<size_t> decided;
    /// Their fallbacks, and the patterns that decide nothing.
    Skips skips;
    /// The words that were passed over, as clauses.
    std::vector<std::string> remarks;
};

/// Changes the tensors that its patterns match, and all the others too if it is a command with a type.
AppliedRecipe applyRecipe(const Model& model, const RecipeRequest& request, Plan& plan);

} // namespace tierscope
