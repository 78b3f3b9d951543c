#include "platform/system.h"

#include "base/text.h"
#include "platform/windows/win32.h"

#include <boost/nowide/convert.hpp>

#include <algorithm>
#include <memory>
#include <sstream>

namespace tierscope {
namespace {

std::filesystem::path userFolder(const char* variable)
{
    const std::filesystem::path folder = environmentValue(variable);
    return (folder.empty() ? std::filesystem::temp_directory_path() : folder) / "tierscope";
}

} // namespace

std::string environmentValue(const char* name)
{
    std::wstring value(UNICODE_STRING_MAX_CHARS + 1, L'\0');
    value.resize(
        ::GetEnvironmentVariableW(boost::nowide::widen(name).c_str(), value.data(), static_cast<DWORD>(value.size())));
    return boost::nowide::narrow(value);
}

std::vector<std::string> environmentVariables()
{
    const std::unique_ptr<wchar_t, decltype(&::FreeEnvironmentStringsW)> block(::GetEnvironmentStringsW(),
                                                                               ::FreeEnvironmentStringsW);
    std::vector<std::string> variables;
    for (const wchar_t* next = block.get(); *next != 0;) {
        std::wstring variable = next;
        next += variable.size() + 1;
        ::CharUpperBuffW(variable.data(), static_cast<DWORD>(std::min(variable.find(L'='), variable.size())));
        variables.push_back(boost::nowide::narrow(variable));
    }
    return variables;
}

std::filesystem::path homeFolder()
{
    return environmentValue("USERPROFILE");
}

std::filesystem::path cacheFolder()
{
    return userFolder("LOCALAPPDATA") / "cache";
}

std::filesystem::path settingsFolder()
{
    return userFolder("APPDATA");
}

std::filesystem::path dataFolder()
{
    return userFolder("LOCALAPPDATA") / "data";
}

std::filesystem::path programFolder()
{
    std::wstring name(UNICODE_STRING_MAX_CHARS, L'\0');
    name.resize(::GetModuleFileNameW(nullptr, name.data(), static_cast<DWORD>(name.size())));
    return std::filesystem::path(name).parent_path();
}

std::optional<std::filesystem::path> findOnPath(std::string_view name)
{
    std::istringstream folders(replaced(environmentValue("PATH"), "\"", ""));
    for (std::string folder; std::getline(folders, folder, ';');) {
        // Not opened, since winget's and the Store's programs are links that only starting them follows.
        if (auto program = std::filesystem::path(folder) / programFileName(name);
            !folder.empty() && ::GetFileAttributesW(program.c_str()) != INVALID_FILE_ATTRIBUTES)
            return program;
    }
    return std::nullopt;
}

std::string programFileName(std::string_view name)
{
    return std::string(name) + (lowerCase(name).ends_with(".exe") ? "" : ".exe");
}

std::string libraryFileName(std::string_view name)
{
    return std::string(name) + ".dll";
}

// A program has no list of folders to look in, so the DLL's must be on PATH when it is run.
std::vector<std::string> linkWordsFor(const std::filesystem::path& library)
{
    return {library.string()};
}

std::optional<std::filesystem::path> findPython()
{
    // Windows itself has one in WindowsApps, which only opens the Store.
    if (auto onPath = findOnPath("python"); onPath && onPath->parent_path().filename() != "WindowsApps")
        return onPath;
    // Installers leave PATH alone, and register as PEP 514 says. The Store's does too.
    for (int minor = 30; minor >= 11; --minor) {
        const std::wstring key = LR"(Software\Python\PythonCore\3.)" + std::to_wstring(minor) + LR"(\InstallPath)";
        for (HKEY root : {HKEY_CURRENT_USER, HKEY_LOCAL_MACHINE}) {
            std::wstring path(UNICODE_STRING_MAX_CHARS, L'\0');
            auto bytes = static_cast<DWORD>(path.size() * sizeof(wchar_t));
            if (::RegGetValueW(root, key.c_str(), L"ExecutablePath", RRF_RT_REG_SZ, nullptr, path.data(), &bytes)
                    == ERROR_SUCCESS
                && ::GetFileAttributesW(path.c_str()) != INVALID_FILE_ATTRIBUTES)
                return path.substr(0, path.find(L'\0'));
        }
    }
    return std::nullopt;
}

std::string_view howToGetPython()
{
    return "install it from python.org, or with: winget install Python.Python.3.13";
}

std::filesystem::path pythonIn(const std::filesystem::path& environment)
{
    return environment / "Scripts" / "python.exe";
}

bool hasDisplay()
{
    return true;
}

uint64_t physicalMemory()
{
    MEMORYSTATUSEX memory{sizeof memory};
    ::GlobalMemoryStatusEx(&memory);
    return memory.ullTotalPhys;
}

size_t availableThreads()
{
    return std::max<size_t>(::GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}

void lowerThreadPriority()
{
    ::SetThreadPriority(::GetCurrentThread(), THREAD_PRIORITY_BELOW_NORMAL);
}

} // namespace tierscope
