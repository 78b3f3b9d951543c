#pragma once

#include <filesystem>
#include <vector>

namespace tierscope::onnx {

/// Absolute, and without a final slash.
std::filesystem::path tidy(const std::filesystem::path& folder);

/// The folder that holds config.json and the tokenizer: this one, or the one above if this is its onnx/.
std::filesystem::path pageRootOf(const std::filesystem::path& folder);

struct FolderGraphs {
    /// The one that gives the model's outputs comes first.
    std::vector<std::filesystem::path> files;
    /// False where there are several, and nothing shows that they belong together.
    bool isOneModel = true;
};

/// The graphs that a page loads from the folder's onnx/, or failing that from the folder itself. Of a graph's
/// variants, only the most precise is given.
FolderGraphs graphsInFolder(const std::filesystem::path& folder);

} // namespace tierscope::onnx
