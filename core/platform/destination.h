#pragma once

#include <filesystem>

namespace tierscope {

/// The name that saving to `path` replaces or creates: the end of its symbolic links, dangling or not.
std::filesystem::path destinationOf(const std::filesystem::path& path);

/// Gives an open file the owner, group, mode and access list of another, as far as this user may. It never opens the
/// file to anyone whom the other shuts out. Does nothing if there is no other.
void copyAccess(const std::filesystem::path& from, int descriptor);

} // namespace tierscope
