#pragma once

#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>

namespace tierscope {

/// The variable's value, or an empty string.
std::string environmentValue(const char* name);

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

/// "libNAME.so", or this system's equivalent.
std::string libraryFileName(std::string_view name);

/// Turns Ctrl+C and termination requests into a cancellation. Call it before any other thread starts.
std::stop_token stopOnInterrupt();

bool errorStreamIsTerminal();
bool inputIsTerminal();

uint64_t physicalMemory();
/// The cores that this process may use.
size_t availableThreads();

/// Lets other threads go first, where the system can. Threads that this one starts inherit it.
void lowerThreadPriority();

} // namespace tierscope
