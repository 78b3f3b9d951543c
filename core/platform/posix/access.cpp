// Who may open a file.
#include "platform/native_file.h"
#include "platform/posix/extras.h"
#include "platform/posix/last_error.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace tierscope {
namespace {

void copyAccess(const std::filesystem::path& from, const struct stat& other, int descriptor)
{
    const bool hasSameGroup = ::fchown(descriptor, other.st_uid, other.st_gid) == 0
        || ::fchown(descriptor, static_cast<uid_t>(-1), other.st_gid) == 0;
    mode_t mode = other.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO);
    if (!extras::copyAccessList(from, descriptor, hasSameGroup)) {
        mode &= S_IRWXU;
    } else if (!hasSameGroup) {
        // People move between the group and the rest, so both get only what both had.
        const mode_t common = mode >> 3 & mode & S_IRWXO;
        mode = (mode & S_IRWXU) | common << 3 | common;
    }
    // This fails only on a disk that keeps no modes.
    ::fchmod(descriptor, mode);
}

} // namespace

OpenedFile createFile(const std::filesystem::path& path, const std::filesystem::path& accessLike)
{
    struct stat other{};
    const bool hasOther = !accessLike.empty() && ::stat(accessLike.c_str(), &other) == 0;
    // Whoever opened it now could read it later, so it starts as the owner's alone.
    OpenedFile file = openedAs(
        ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, hasOther ? other.st_mode & S_IRWXU : 0666));
    if (hasOther && file.descriptor)
        copyAccess(accessLike, other, file.descriptor.number());
    return file;
}

std::optional<std::filesystem::perms> letOwnerWrite(const Descriptor& file)
{
    struct stat status{};
    if (::fstat(file.number(), &status) != 0 || (status.st_mode & S_IWUSR) != 0)
        return std::nullopt;
    const auto mode = static_cast<std::filesystem::perms>(status.st_mode) & std::filesystem::perms::mask;
    setMode(file, mode | std::filesystem::perms::owner_write);
    return mode;
}

void setMode(const Descriptor& file, std::filesystem::perms mode)
{
    ::fchmod(file.number(), static_cast<mode_t>(mode));
}

// Only the folder's mode counts.
std::error_code whyIrreplaceable(const std::filesystem::path& /*path*/)
{
    return {};
}

std::error_code whyClosedToWriting(const std::filesystem::path& folder)
{
    return failureOf(::faccessat(AT_FDCWD, folder.c_str(), W_OK, AT_EACCESS));
}

std::error_code makePrivateFolder(const std::filesystem::path& folder)
{
    return failureOf(::mkdir(folder.c_str(), S_IRWXU));
}

} // namespace tierscope
