#include "platform/destination.h"

#include <string>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/xattr.h>
#endif

namespace tierscope {
namespace {

/// Also takes away a list that the new file inherited from its folder. False if the other's list is not carried over.
bool copyAccessList([[maybe_unused]] const std::filesystem::path& from, [[maybe_unused]] int descriptor,
                    [[maybe_unused]] bool hasSameGroup)
{
#ifdef __linux__
    constexpr const char* name = "system.posix_acl_access";
    ::fremovexattr(descriptor, name);
    if (const ssize_t size = ::getxattr(from.c_str(), name, nullptr, 0); size > 0) {
        std::string list(static_cast<size_t>(size), '\0');
        return hasSameGroup && ::getxattr(from.c_str(), name, list.data(), list.size()) == size
            && ::fsetxattr(descriptor, name, list.data(), list.size(), 0) == 0;
    }
#endif
    return true;
}

} // namespace

std::filesystem::path destinationOf(const std::filesystem::path& path)
{
    constexpr int mostLinks = 40;
    std::filesystem::path end = path;
    for (int links = 0; links < mostLinks; ++links) {
        std::error_code notALink;
        // Not made normal, since ".." after a linked folder is the system's to resolve.
        auto next = end.parent_path() / std::filesystem::read_symlink(end, notALink);
        if (notALink)
            break;
        end = std::move(next);
    }
    return end;
}

void copyAccess(const std::filesystem::path& from, int descriptor)
{
    struct stat other{};
    if (::stat(from.c_str(), &other) != 0)
        return;
    const bool hasSameGroup = ::fchown(descriptor, other.st_uid, other.st_gid) == 0
        || ::fchown(descriptor, static_cast<uid_t>(-1), other.st_gid) == 0;
    mode_t mode = other.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO);
    if (!copyAccessList(from, descriptor, hasSameGroup)) {
        mode &= S_IRWXU;
    } else if (!hasSameGroup) {
        // People move between the group and the rest, so both get only what both had.
        const mode_t common = mode >> 3 & mode & S_IRWXO;
        mode = (mode & S_IRWXU) | common << 3 | common;
    }
    // This fails only on a disk that keeps no modes.
    ::fchmod(descriptor, mode);
}

} // namespace tierscope
