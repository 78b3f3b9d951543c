#include "platform/system.h"

#include "platform/native_file.h"
#include "platform/posix/extras.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <dlfcn.h>
#include <sstream>
#include <thread>
#include <unistd.h>

// POSIX leaves it to the program to declare this.
extern "C" char** environ;

namespace tierscope {
namespace {

std::filesystem::path userFolder(const char* variable, std::string_view belowHome)
{
    if (const std::string folder = environmentValue(variable); !folder.empty())
        return std::filesystem::path(folder) / "tierscope";
    if (!homeFolder().empty())
        return homeFolder() / belowHome / "tierscope";
    return std::filesystem::temp_directory_path() / fmt::format("tierscope-{}", ::getuid());
}

/// The loader has the path on macOS, and elsewhere the name that the program was started by.
std::filesystem::path programPathFromLoader()
{
    Dl_info image{};
    if (::dladdr(reinterpret_cast<void*>(&programPathFromLoader), &image) == 0)
        return {};
    const std::filesystem::path name = image.dli_fname;
    return realPathOf(name.has_parent_path() ? name : findOnPath(image.dli_fname).value_or(""));
}

} // namespace

std::string environmentValue(const char* name)
{
    const char* value = std::getenv(name);
    return value ? value : "";
}

std::vector<std::string> environmentVariables()
{
    std::vector<std::string> variables;
    for (char** each = environ; *each; ++each)
        variables.emplace_back(*each);
    return variables;
}

std::filesystem::path homeFolder()
{
    return environmentValue("HOME");
}

std::filesystem::path cacheFolder()
{
    return userFolder("XDG_CACHE_HOME", ".cache");
}

std::filesystem::path settingsFolder()
{
    return userFolder("XDG_CONFIG_HOME", ".config");
}

std::filesystem::path dataFolder()
{
    return userFolder("XDG_DATA_HOME", ".local/share");
}

std::filesystem::path programFolder()
{
    const std::filesystem::path known = extras::programPath();
    return (known.empty() ? programPathFromLoader() : known).parent_path();
}

std::optional<std::filesystem::path> findOnPath(std::string_view name)
{
    std::istringstream folders(environmentValue("PATH"));
    for (std::string folder; std::getline(folders, folder, ':');) {
        if (auto program = std::filesystem::path(folder) / name;
            !folder.empty() && ::access(program.c_str(), X_OK) == 0)
            return program;
    }
    return std::nullopt;
}

std::string programFileName(std::string_view name)
{
    return std::string(name);
}

std::string libraryFileName(std::string_view name)
{
    return fmt::format("lib{}.{}", name, kIsMac ? "dylib" : "so");
}

std::vector<std::string> linkWordsFor(const std::filesystem::path& library)
{
    std::vector<std::string> words{library.string(), "-Xlinker", "-rpath", "-Xlinker", library.parent_path().string()};
    // A conda build asks for a newer C++ library than the system's, and finds its own when it is run.
    if (!kIsMac)
        words.emplace_back("-Wl,--allow-shlib-undefined");
    return words;
}

std::optional<std::filesystem::path> findPython()
{
    // A program that the Finder starts has only Apple's on its PATH, which is too old.
    for (const char* installed : {"/opt/homebrew/bin/python3", "/usr/local/bin/python3"}) {
        if (kIsMac && ::access(installed, X_OK) == 0)
            return installed;
    }
    return findOnPath("python3");
}

std::string_view howToGetPython()
{
    return kIsMac ? "install it from python.org, or with: brew install python"
                  : "put python3 on PATH, with its venv module, which is python3-venv on Debian";
}

std::filesystem::path pythonIn(const std::filesystem::path& environment)
{
    return environment / "bin" / "python";
}

bool hasDisplay()
{
    return kIsMac || std::ranges::any_of(std::array{"DISPLAY", "WAYLAND_DISPLAY"}, [](const char* name) {
               return !environmentValue(name).empty();
           });
}

uint64_t physicalMemory()
{
    return static_cast<uint64_t>(::sysconf(_SC_PHYS_PAGES)) * static_cast<uint64_t>(::sysconf(_SC_PAGESIZE));
}

size_t availableThreads()
{
    const size_t allowed = extras::allowedCores();
    return allowed > 0 ? allowed : std::max(1U, std::thread::hardware_concurrency());
}

void lowerThreadPriority()
{
    extras::lowerThreadPriority();
}

} // namespace tierscope
