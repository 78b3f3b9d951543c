#include "checkpoint/folder.h"

#include "storage/json_file.h"

#include <fmt/format.h>

namespace tierscope::checkpoint {

InputFilePtr Folder::find(const std::filesystem::path& name)
{
    if (name.has_root_path() || std::ranges::count(name, "..") > 0)
        failOn(m_anyFile->location(), fmt::format("it names {}, which is outside its folder", name.string()));
    InputFilePtr file = m_anyFile->beside(name);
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
