#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tierscope::gguf {

/// Room for a flag and an item for each tensor of the largest model.
inline constexpr size_t kMostRecipeWords = 500'000;

struct RecipeWord {
    /// What comes before it.
    enum class Gap : uint8_t {
        /// A space, or a line break with a continuation mark.
        Space,
        LineBreak,
        /// The end of a command, as after ";" or before "&&".
        End
    };

    std::string text;
    size_t line = 0;
    Gap gap = Gap::Space;
};

/// Drops comments, quotes, Markdown's backticks and the continuation marks of sh, cmd and PowerShell. For a command it
/// also undoes a shell's escapes, though not the backslash of "\." or of a Windows path.
std::vector<RecipeWord> splitRecipe(std::string_view text, bool isCommand, const std::filesystem::path& path);

} // namespace tierscope::gguf
