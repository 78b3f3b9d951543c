#pragma once

#include "base/file_tree.h"
#include "base/input_file.h"

#include <nlohmann/json.hpp>

#include <optional>

namespace tierscope::checkpoint {

/// A model's folder. It remembers the files that were found, since they are all part of the source.
class Folder {
public:
    Folder(std::shared_ptr<const FileTree> tree, std::filesystem::path location)
        : m_tree(std::move(tree))
        , m_location(std::move(location))
    {
    }

    const std::filesystem::path& location() const { return m_location; }
    bool holds(const std::filesystem::path& name) const { return m_tree->isFile(m_location / name); }
    /// The names in a folder of its own, or in itself.
    std::vector<std::filesystem::path> namesIn(const std::filesystem::path& inner = {}) const;
    const std::vector<InputFilePtr>& found() const { return m_found; }

    /// Null if there is none. A name that leads out of the folder is an error.
    InputFilePtr find(const std::filesystem::path& name);
    std::optional<std::string> text(const std::filesystem::path& name);
    /// Null if there is no such file.
    nlohmann::json json(const std::filesystem::path& name);

private:
    std::shared_ptr<const FileTree> m_tree;
    std::filesystem::path m_location;
    std::vector<InputFilePtr> m_found;
};

/// Null if there is none, or the parent is no object.
const nlohmann::json& memberOf(const nlohmann::json& parent, std::string_view key);
/// Empty unless it is a string.
std::string textOf(const nlohmann::json& parent, std::string_view key);

} // namespace tierscope::checkpoint
