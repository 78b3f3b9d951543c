#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace tierscope::testing {

#ifdef _WIN32
inline constexpr bool kIsWindows = true;
#else
inline constexpr bool kIsWindows = false;
#endif

/// The start of a file's name that a label could take for HTML. Windows has no "<" in a name.
inline constexpr const char* kMarkup = kIsWindows ? "&lt;" : "<b>";

/// Points the settings, the cache and the home folder into a temporary folder, whose name starts with this. Call it
/// first.
void leaveUsersFoldersAlone(const std::string& name);

void setVariable(const char* name, const std::string& value);

/// A real model from tests/support/fixtures.py.
std::filesystem::path fixture(const char* name);

/// A new, empty folder that goes when the program ends.
std::filesystem::path scratchFolder();

std::string contentsOf(const std::filesystem::path& path);

/// The message of what the call throws, or an empty string.
std::string failureOf(const std::function<void()>& call);

} // namespace tierscope::testing
