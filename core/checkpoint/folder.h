#pragma once

#include "base/input_file.h"

#include <nlohmann/json.hpp>

#include <optional>

namespace tierscope::checkpoint {

/// The files beside one of a model's own. It remembers those that were found, since they are all part of the source.
class Folder {
public:
    explicit Folder(InputFilePtr anyFile)
        : m_anyFile(std::move(anyFile))
    {
    }

    std::filesystem::path location() const { return m_anyFile->location().parent_path(); }
    const std::vector<InputFilePtr>& found() const { return m_found; }

    /// Null if there is none. A name that leads out of the folder is an error.
    InputFilePtr find(const std::filesystem::path& name);
    std::optional<std::string> text(const std::filesystem::path& name);
    /// Null if there is no such file.
    nlohmann::json json(const std::filesystem::path& name);

private:
    InputFilePtr m_anyFile;
    std::vector<InputFilePtr> m_found;
};

/// Null if there is none, or the parent is no object.
const nlohmann::json& memberOf(const nlohmann::json& parent, std::string_view key);
/// Empty unless it is a string.
std::string textOf(const nlohmann::json& parent, std::string_view key);

} // namespace tierscope::checkpoint
