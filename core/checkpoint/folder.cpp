#include "checkpoint/folder.h"

#include "storage/json_file.h"

#include <fmt/format.h>

namespace tierscope::checkpoint {

std::vector<std::filesystem::path> Folder::namesIn(const std::filesystem::path& inner) const
{
    const std::filesystem::path folder = inner.empty() ? m_location : m_location / inner;
    std::vector<std::filesystem::path> names = m_tree->entriesOf(folder.empty() ? "." : folder);
    for (std::filesystem::path& name : names)
        name = inner / name.filename();
    return names;
}

InputFilePtr Folder::find(const std::filesystem::path& name)
{
    if (name.has_root_path() || std::ranges::count(name, "..") > 0)
        failOn(m_location, fmt::format("a file here names {}, which is outside its folder", name.string()));
    InputFilePtr file = m_tree->find(m_location / name);
    if (file)
        m_found.push_back(file);
    return file;
}

std::optional<std::string> Folder::text(const std::filesystem::path& name)
{
    const InputFilePtr file = find(name);
    return file && file->size() > 0 ? std::optional(readText(*file)) : std::nullopt;
}

nlohmann::json Folder::json(const std::filesystem::path& name)
{
    const InputFilePtr file = find(name);
    return file ? parseJson(readText(*file), file->location()) : nlohmann::json();
}

const nlohmann::json& memberOf(const nlohmann::json& parent, std::string_view key)
{
    static const nlohmann::json none;
    const auto found = parent.find(key);
    return found == parent.end() ? none : *found;
}

std::string textOf(const nlohmann::json& parent, std::string_view key)
{
    const nlohmann::json& member = memberOf(parent, key);
    return member.is_string() ? member.get<std::string>() : std::string();
}

} // namespace tierscope::checkpoint
