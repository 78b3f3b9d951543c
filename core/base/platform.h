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

/// The program's real location on PATH, links followed.
std::optional<std::filesystem::path> findProgram(std::string_view name);

/// A library loaded for the rest of the process.
class SharedLibrary {
public:
    explicit SharedLibrary(std::filesystem::path path);

    /// "libNAME.so", or this system's equivalent.
    static std::string fileName(std::string_view name);

    template <typename Function>
    Function* function(const std::string& name) const
    {
        return reinterpret_cast<Function*>(symbol(name));
    }

private:
    void* symbol(const std::string& name) const;

    std::filesystem::path m_path;
    void* m_handle;
};

/// Turns Ctrl+C and termination requests into a cancellation. Call it before any other thread starts.
std::stop_token stopOnInterrupt();

bool errorStreamIsTerminal();

} // namespace tierscope
