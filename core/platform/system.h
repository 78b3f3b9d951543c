#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tierscope {

#ifdef __APPLE__
inline constexpr bool kIsMac = true;
#else
inline constexpr bool kIsMac = false;
#endif

/// The variable's value, or an empty string.
std::string environmentValue(const char* name);
/// Each as "NAME=value". Where the system ignores a name's letter case, it is in capitals.
std::vector<std::string> environmentVariables();

std::filesystem::path homeFolder();
/// With the home folder in place of a leading "~/".
std::string withHomeExpanded(const std::string& path);
/// Where results that can be computed again are kept. The folder may not exist yet.
std::filesystem::path cacheFolder();
/// Where the user's settings are kept. The folder may not exist yet.
std::filesystem::path settingsFolder();
/// Where the user's own data is kept. The folder may not exist yet.
std::filesystem::path dataFolder();

/// The folder that holds this program. Empty if the system does not say.
std::filesystem::path programFolder();

/// The program's location on PATH. Links are not followed, since a Python environment is told by its link.
std::optional<std::filesystem::path> findOnPath(std::string_view name);
std::optional<std::filesystem::path> findFirstOnPath(std::initializer_list<std::string_view> names);

/// With ".exe" where the system wants that.
std::string programFileName(std::string_view name);
/// "libNAME.so", or this system's equivalent.
std::string libraryFileName(std::string_view name);
/// What g++ and clang++ need to link a program to a shared library, wherever that is.
std::vector<std::string> linkWordsFor(const std::filesystem::path& library);
/// The user's Python 3, as this system installs it, and how to get one.
std::optional<std::filesystem::path> findPython();
std::string_view howToGetPython();
/// The program of a virtual environment.
std::filesystem::path pythonIn(const std::filesystem::path& environment);

/// Whether there is anywhere to open a window.
bool hasDisplay();

uint64_t physicalMemory();
/// The cores that this process may use.
size_t availableThreads();

/// Lets other threads go first, where the system can.
void lowerThreadPriority();

} // namespace tierscope
