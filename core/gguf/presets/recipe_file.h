#pragma once

#include "gguf/presets/recipe_types.h"
#include "tiers/tier.h"

#include <filesystem>
#include <functional>

namespace tierscope::gguf {

struct RecipeItem {
    /// PATTERN=TYPE, as it was typed.
    std::string text;
    std::string pattern;
    const Tier* tier = nullptr;
    /// Of RecipeFile::paths.
    size_t file = 0;
    size_t line = 0;
};

/// What a tensor type file or a pasted llama-quantize command says, not yet bound to a model.
struct RecipeFile {
    /// Its own, and then those of the tensor type files that it names.
    std::vector<std::filesystem::path> paths;
    std::vector<RecipeItem> items;
    std::optional<CommandType> type;
    const Tier* embedding = nullptr;
    const Tier* output = nullptr;
    bool leavesOutput = false;
    bool isPure = false;
    std::filesystem::path importance;
    /// A clause for each word that is passed over.
    std::vector<std::string> remarks;
};

/// Where a file that a command names is, or nothing.
using FileFinder = std::function<std::filesystem::path(const std::string&)>;

RecipeFile readRecipeFile(const std::filesystem::path& path, const FileFinder& find);

} // namespace tierscope::gguf
