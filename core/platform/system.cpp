#include "platform/system.h"

#include "base/error.h"

#include <fmt/format.h>

#include <csignal>
#include <cstdlib>
#include <sched.h>
#include <sstream>
#include <sys/resource.h>
#include <thread>
#include <unistd.h>

namespace tierscope {
namespace {

std::filesystem::path userFolder(const char* variable, std::string_view belowHome)
{
    if (const std::string folder = environmentValue(variable); !folder.empty())
        return std::filesystem::path(folder) / "tierscope";
    if (const std::string home = environmentValue("HOME"); !home.empty())
        return std::filesystem::path(home) / belowHome / "tierscope";
    return std::filesystem::temp_directory_path() / fmt::format("tierscope-{}", ::getuid());
}

} // namespace

std::string environmentValue(const char* name)
{
    const char* value = std::getenv(name);
    return value ? value : "";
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
    std::error_code ignored;
    return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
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

std::string libraryFileName(std::string_view name)
{
#ifdef __APPLE__
    return fmt::format("lib{}.dylib", name);
#else
    return fmt::format("lib{}.so", name);
#endif
}

std::stop_token stopOnInterrupt()
{
    sigset_t interrupts;
    sigemptyset(&interrupts);
    for (const int number : {SIGINT, SIGTERM, SIGHUP})
        sigaddset(&interrupts, number);
    pthread_sigmask(SIG_BLOCK, &interrupts, nullptr);
    // A file size limit then fails the write, as a full disk does.
    std::signal(SIGXFSZ, SIG_IGN);

    std::stop_source source;
    std::thread([source, interrupts]() mutable {
        int number = 0;
        sigwait(&interrupts, &number);
        source.request_stop();
        // A second request does not wait for the clean-up.
        sigwait(&interrupts, &number);
        std::_Exit(128 + number);
    }).detach();
    return source.get_token();
}

bool errorStreamIsTerminal()
{
    return ::isatty(STDERR_FILENO) != 0;
}

bool inputIsTerminal()
{
    return ::isatty(STDIN_FILENO) != 0;
}

void lowerThreadPriority()
{
#ifdef __linux__
    ::setpriority(PRIO_PROCESS, static_cast<id_t>(::gettid()), std::min(::getpriority(PRIO_PROCESS, 0) + 10, 19));
#endif
}

size_t availableThreads()
{
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return static_cast<size_t>(CPU_COUNT(&allowed));
#endif
    return std::max(1U, std::thread::hardware_concurrency());
}

uint64_t physicalMemory()
{
    return static_cast<uint64_t>(::sysconf(_SC_PHYS_PAGES)) * static_cast<uint64_t>(::sysconf(_SC_PAGESIZE));
}

} // namespace tierscope
