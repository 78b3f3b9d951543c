#include "platform/file_locks.h"
#include "platform/posix/extras.h"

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

Seizure seize(const std::filesystem::path& path)
{
    using enum Seizure::State;
    Seizure seizure{Unknown, Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK))};
    if (seizure.file && ::flock(seizure.file.number(), LOCK_SH | LOCK_NB) == 0)
        seizure.state = extras::isOpenElsewhere(seizure.file.number()) ? InUse : Abandoned;
    else if (errno == EWOULDBLOCK || errno == ENOENT)
        seizure.state = errno == ENOENT ? Abandoned : InUse;
    return seizure;
}

Descriptor lockFolder(const std::filesystem::path& folder, Waiting waiting)
{
    Descriptor lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (lock && ::flock(lock.number(), waiting == Waiting::Yes ? LOCK_EX : LOCK_EX | LOCK_NB) != 0)
        return {};
    return lock;
}

} // namespace tierscope
