#pragma once

#include "base/file_tree.h"

namespace tierscope::onnx {

/// Absolute unless it is on the Hub, and without a final slash.
std::filesystem::path tidy(const std::filesystem::path& folder);

/// The folder that holds config.json and the tokenizer: this one, or the one above if this is its onnx/.
std::filesystem::path pageRootOf(const FileTree& tree, const std::filesystem::path& folder);

struct FolderGraphs {
    /// The one that gives the model's outputs comes first.
    std::vector<std::filesystem::path> files;
    /// False where there are several, and nothing shows that they belong together.
    bool isOneModel = true;
};

/// The graphs that a page loads from the folder's onnx/, or failing that from the folder itself. Of a graph's
/// variants, only the most precise is given.
FolderGraphs graphsInFolder(const FileTree& tree, const std::filesystem::path& folder);

} // namespace tierscope::onnx
