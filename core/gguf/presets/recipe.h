#pragma once

#include "model/model.h"

/// llama-quantize's --tensor-type-file: items of PATTERN=TYPE, split at white space. A pattern is a regular expression
/// that is lower-cased and then searched for in each name, and the first item that matches wins. The model's target
/// must be GGUF.
namespace tierscope::gguf {

struct Recipe {
    std::string text;
    /// The line that makes llama-quantize follow it.
    std::string command;
    /// What llama-quantize will do otherwise than the plan, a sentence each.
    std::vector<std::string> notes;
    /// The tensors that it cannot give the planned tier, each with the reason.
    std::vector<std::pair<size_t, std::string>> inexpressible;
};

Recipe recipeOf(const Model& model, const Plan& plan, const std::filesystem::path& recipeFile,
                const std::filesystem::path& output);

struct RecipeChoices {
    /// One for each tensor. `wanted` is null where no item matches.
    std::vector<PresetChoice> choices;
    /// The items that match no tensor.
    std::vector<std::string> idle;
};

/// Also takes comments, and the options of a pasted llama-quantize command.
RecipeChoices readRecipe(const Model& model, const std::filesystem::path& path, const PlanOptions& options);

} // namespace tierscope::gguf
