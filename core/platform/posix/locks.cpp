#include "platform/file_locks.h"

#include <cerrno>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

namespace tierscope {

bool lockWhileNamed(const Descriptor& file)
{
    while (::flock(file.number(), LOCK_EX) != 0 && errno == EINTR) { }
    struct stat status{};
    return ::fstat(file.number(), &status) != 0 || status.st_nlink > 0;
}

LockAttempt tryLock(const std::filesystem::path& path)
{
    using enum LockAttempt::State;
    LockAttempt attempt{Unknown, Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK))};
    if (attempt.file && ::flock(attempt.file.number(), LOCK_SH | LOCK_NB) == 0)
        attempt.state = Abandoned;
    else if (errno == EWOULDBLOCK || errno == ENOENT)
        attempt.state = errno == ENOENT ? Abandoned : InUse;
    return attempt;
}

Descriptor lockFolder(const std::filesystem::path& folder, Locking locking)
{
    Descriptor lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    const int operation = locking == Locking::Share ? LOCK_SH : locking == Locking::Wait ? LOCK_EX : LOCK_EX | LOCK_NB;
    if (lock && ::flock(lock.number(), operation) != 0)
        return {};
    return lock;
}

} // namespace tierscope
