#include "platform/partial_files.h"

#include "base/text.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <cerrno>
#include <csignal>
#include <fcntl.h>
#include <map>
#include <random>
#include <sys/file.h>
#include <sys/stat.h>

namespace tierscope {
namespace {

PartialFiles::Created createNew(std::filesystem::path path, mode_t mode)
{
    Descriptor descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    const int failure = descriptor ? 0 : errno;
    return {std::move(path), std::move(descriptor), failure};
}

/// False if a sweep took the file between its creation and the lock. A disk without locks is never swept.
bool lockWhileNamed(const Descriptor& file)
{
    while (::flock(file.number(), LOCK_EX) != 0 && errno == EINTR) { }
    struct stat status{};
    return ::fstat(file.number(), &status) != 0 || status.st_nlink > 0;
}

/// Finds a user that takes no lock, such as an older Tierscope: a lease is given only on a file that no one has open.
bool isOpenElsewhere([[maybe_unused]] const Descriptor& file)
{
#ifdef __linux__
    // Whoever opens it during the lease sends a signal, and the usual one would end this process.
    if (::fcntl(file.number(), F_SETSIG, SIGURG) == 0 && ::fcntl(file.number(), F_SETLEASE, F_WRLCK) != 0)
        return errno == EAGAIN;
    ::fcntl(file.number(), F_SETLEASE, F_UNLCK);
#endif
    return false;
}

/// Holds an unfinished file against its writer, if that one is gone.
struct Seizure {
    enum class State : uint8_t { Abandoned, InUse, Unknown };

    explicit Seizure(const std::filesystem::path& path)
        : file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK))
    {
        if (file && ::flock(file.number(), LOCK_SH | LOCK_NB) == 0)
            state = isOpenElsewhere(file) ? State::InUse : State::Abandoned;
        else if (errno == EWOULDBLOCK || errno == ENOENT)
            state = errno == ENOENT ? State::Abandoned : State::InUse;
    }

    Descriptor file;
    State state = State::Unknown;
};

/// By the name of each writer's first file.
std::map<std::string, std::vector<std::filesystem::path>> partialFilesIn(const std::filesystem::path& folder)
{
    static const RE2 pattern(R"((\.tierscope-[0-9a-f]{8})(?:-\d+)?\.partial)");
    std::map<std::string, std::vector<std::filesystem::path>> found;
    std::error_code failure;
    for (std::filesystem::directory_iterator entry(folder, failure), end; !failure && entry != end;
         entry.increment(failure)) {
        std::error_code gone;
        if (std::string stem; RE2::FullMatch(entry->path().filename().string(), pattern, &stem)
            && std::filesystem::is_regular_file(entry->symlink_status(gone)))
            found[stem + ".partial"].push_back(entry->path());
    }
    return found;
}

} // namespace

PartialFiles::Created PartialFiles::create(mode_t mode)
{
    if (m_lock)
        return createNew(m_folder / fmt::format("{}-{}.partial", m_stem, ++m_count), mode);
    for (int tries = 1;; ++tries) {
        m_stem = fmt::format(".tierscope-{:08x}", std::random_device()());
        Created first = createNew(m_folder / (m_stem + ".partial"), mode);
        if (tries < 10 && (first.descriptor ? !lockWhileNamed(first.descriptor) : first.failure == EEXIST))
            continue;
        if (!first.descriptor)
            return first;
        // A copy, so that the lock outlasts the writer's closing the file.
        m_lock = Descriptor(::fcntl(first.descriptor.number(), F_DUPFD_CLOEXEC, 0));
        if (m_lock)
            return first;
        const int failure = errno;
        std::error_code ignored;
        std::filesystem::remove(first.path, ignored);
        return {.failure = failure};
    }
}

std::vector<std::string> sweepPartialFiles(const std::filesystem::path& folder)
{
    uint64_t removed = 0;
    uint64_t freed = 0;
    std::vector<std::string> kept;
    for (const auto& [firstName, paths] : partialFilesIn(folder)) {
        const Seizure writer(folder / firstName);
        if (writer.state == Seizure::State::InUse)
            continue;
        for (const std::filesystem::path& path : paths) {
            std::error_code failure;
            const uint64_t size = std::filesystem::file_size(path, failure);
            if (failure || (path.filename() != firstName && Seizure(path).state == Seizure::State::InUse))
                continue;
            if (writer.state == Seizure::State::Abandoned && std::filesystem::remove(path, failure)) {
                ++removed;
                freed += size;
            } else if (writer.state == Seizure::State::Unknown || failure) {
                kept.push_back(path.filename().string());
            }
        }
    }
    std::vector<std::string> notes;
    const std::string place = printable(folder.string());
    if (removed > 0)
        notes.push_back(fmt::format("Removed {} ({}) that an interrupted run left in {}.",
                                    countOf(removed, ".partial file"), formatBytes(freed), place));
    if (!kept.empty())
        notes.push_back(fmt::format("Another run's unfinished output is in {}, and can be deleted once that run has "
                                    "ended: {}.",
                                    place, listOf(kept)));
    return notes;
}

} // namespace tierscope
