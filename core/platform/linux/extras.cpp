#include "platform/posix/extras.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

namespace tierscope::extras {

int allocate(int descriptor, uint64_t size)
{
    return size == 0 || ::fallocate(descriptor, 0, 0, static_cast<off_t>(size)) == 0 ? 0 : errno;
}

bool exchangeNames(const std::filesystem::path& one, const std::filesystem::path& other)
{
    return ::renameat2(AT_FDCWD, one.c_str(), AT_FDCWD, other.c_str(), RENAME_EXCHANGE) == 0;
}

bool copyAccessList(const std::filesystem::path& from, int descriptor, bool hasSameGroup)
{
    constexpr const char* name = "system.posix_acl_access";
    ::fremovexattr(descriptor, name);
    const ssize_t size = ::getxattr(from.c_str(), name, nullptr, 0);
    if (size <= 0)
        return true;
    std::string list(static_cast<size_t>(size), '\0');
    return hasSameGroup && ::getxattr(from.c_str(), name, list.data(), list.size()) == size
        && ::fsetxattr(descriptor, name, list.data(), list.size(), 0) == 0;
}

bool closeOnExecFrom(int descriptor)
{
    // close_range and CLOSE_RANGE_CLOEXEC by number, since glibc 2.28 and its headers know neither.
    constexpr long closeRange = 436;
    constexpr unsigned onExec = 4;
    return ::syscall(closeRange, descriptor, ~0U, onExec) == 0;
}

std::filesystem::path programPath()
{
    std::error_code ignored;
    return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

size_t allowedCores()
{
    cpu_set_t allowed;
    return ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? static_cast<size_t>(CPU_COUNT(&allowed)) : 0;
}

// Linux keeps a nice value for each thread, and 0 names the calling one.
void lowerThreadPriority()
{
    ::setpriority(PRIO_PROCESS, 0, std::min(::getpriority(PRIO_PROCESS, 0) + 10, 19));
}

} // namespace tierscope::extras
