#include "platform/system.h"

namespace tierscope {

std::string withHomeExpanded(const std::string& path)
{
    const bool isBelowHome =
        path.starts_with("~/") || path.starts_with(std::string{'~', std::filesystem::path::preferred_separator});
    return isBelowHome ? homeFolder().string() + path.substr(1) : path;
}

std::optional<std::filesystem::path> findFirstOnPath(std::initializer_list<std::string_view> names)
{
    for (const std::string_view name : names) {
        if (auto found = findOnPath(name))
            return found;
    }
    return std::nullopt;
}

} // namespace tierscope
