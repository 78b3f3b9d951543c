#include "platform/output_file.h"

#include "base/error.h"
#include "base/text.h"
#include "platform/destination.h"
#include "platform/model_stores.h"
#include "platform/partial_files.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <fcntl.h>
#include <map>
#include <optional>
#include <sys/stat.h>
#include <unistd.h>
#include <utility>

namespace tierscope {
namespace {

/// The files of a set after these are opened for each write.
constexpr size_t kMostOpenOutputs = 8;

int reserveBytes(int descriptor, uint64_t size)
{
#ifdef __linux__
    if (size == 0 || ::fallocate(descriptor, 0, 0, static_cast<off_t>(size)) == 0)
        return 0;
    if (errno != EOPNOTSUPP)
        return errno;
#endif
    return ::ftruncate(descriptor, static_cast<off_t>(size)) == 0 ? 0 : errno;
}

/// Throws unless the path is a regular file or is free, and returns the file's mode if there is one.
std::optional<mode_t> modeOfReplaced(const std::filesystem::path& path)
{
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) {
        // Among the rest are a loop of links, and a stranger's link that the system will not follow.
        if (errno != ENOENT && errno != ENOTDIR)
            failOn(path, "the file cannot be written: " + systemReason(errno));
        return std::nullopt;
    }
    if (!S_ISREG(status.st_mode))
        failOn(path, "this is not a regular file, so it cannot be replaced");
    return status.st_mode;
}

/// The deepest folder of the path that exists.
std::filesystem::path nearestFolderTo(const std::filesystem::path& path)
{
    std::error_code missing;
    auto folder = std::filesystem::absolute(path);
    while (folder.has_relative_path() && !std::filesystem::is_directory(folder, missing))
        folder = folder.parent_path();
    return folder;
}

/// Throws if the destination's folder is missing.
std::filesystem::path realFolderOf(const std::filesystem::path& path, const std::filesystem::path& destination)
{
    std::error_code missing;
    auto folder = std::filesystem::absolute(destination).parent_path();
    if (std::filesystem::is_directory(folder, missing))
        return std::filesystem::canonical(folder);
    std::string cause = destination == path
        ? "its folder does not exist"
        : fmt::format("it is a link to {}, whose folder does not exist", destination.string());
    folder = nearestFolderTo(folder);
    if (::faccessat(AT_FDCWD, folder.c_str(), W_OK, AT_EACCESS) != 0)
        cause += fmt::format(", and cannot be made in {}: {}", folder.string(), whyUnwritable(errno));
    failOn(path, cause);
}

void checkRoom(const std::filesystem::path& path, const std::filesystem::path& folder, uint64_t size)
{
    std::error_code unknown;
    if (const auto space = std::filesystem::space(folder, unknown); !unknown && space.capacity > 0 && size > space.free)
        failOn(path,
               fmt::format("it needs {}, and the disk has {} free", formatBytes(size), formatBytes(space.available)));
}

bool exchangeNames([[maybe_unused]] const std::filesystem::path& one,
                   [[maybe_unused]] const std::filesystem::path& other)
{
#ifdef __linux__
    return ::renameat2(AT_FDCWD, one.c_str(), AT_FDCWD, other.c_str(), RENAME_EXCHANGE) == 0;
#else
    return false;
#endif
}

} // namespace

struct OutputSet::PendingFile {
    enum class Stage : uint8_t {
        Unfinished,
        /// It has its name, and the earlier file has the temporary one.
        Exchanged,
        Created,
        /// It has its name, and the earlier file is gone.
        Replaced
    };

    /// As the user gave it.
    std::filesystem::path path;
    std::filesystem::path destination;
    std::filesystem::path temporary;
    Descriptor held;
    /// Where the owner may not write to the finished file, its mode.
    std::optional<mode_t> readOnlyMode;
    Stage stage = Stage::Unfinished;
    bool isSetAside = false;

    void release()
    {
        if (struct stat status{}; ::fstat(held.number(), &status) == 0 && (status.st_mode & S_IWUSR) == 0) {
            readOnlyMode = status.st_mode;
            ::fchmod(held.number(), status.st_mode | S_IWUSR);
        }
        close(held);
    }

    Descriptor reopen() const
    {
        Descriptor file(::open(temporary.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW));
        if (!file)
            failToWrite(path, errno);
        return file;
    }

    void close(Descriptor& file) const
    {
        if (const int code = file.close())
            failToWrite(path, code);
    }

    void finish()
    {
        Descriptor file = held ? std::move(held) : reopen();
        if (readOnlyMode)
            ::fchmod(file.number(), *readOnlyMode);
        // A power cut must not trade a good file for one that has not reached the disk. A new file risks nothing.
        if (modeOfReplaced(path) && ::fsync(file.number()) != 0)
            failToWrite(path, errno);
        close(file);
    }

    void takeName(bool mayBeUndone)
    {
        const bool replaces = nameIsTaken(destination);
        if (replaces && mayBeUndone && exchangeNames(temporary, destination))
            stage = Stage::Exchanged;
        else if (::rename(temporary.c_str(), destination.c_str()) == 0)
            stage = replaces ? Stage::Replaced : Stage::Created;
        else
            failOn(path, "the file cannot be put in place: " + systemReason(errno));
    }

    void giveNameBack()
    {
        if ((stage == Stage::Exchanged && exchangeNames(temporary, destination))
            || (stage == Stage::Created && ::rename(destination.c_str(), temporary.c_str()) == 0))
            stage = Stage::Unfinished;
    }
};

std::string whyUnwritable(int code)
{
    if (code == EROFS)
        return "the disk is read-only";
    if (code == EACCES || code == EPERM)
        return fmt::format("the folder is read-only for this user ({})", systemReason(code));
    return systemReason(code);
}

void failToWrite(const std::filesystem::path& path, int code)
{
    failOn(path, "the file cannot be written: " + systemReason(code));
}

void writeAt(int descriptor, const std::filesystem::path& path, uint64_t offset, const void* bytes, size_t count)
{
    const auto* next = static_cast<const char*>(bytes);
    while (count > 0) {
        const ssize_t written = ::pwrite(descriptor, next, count, static_cast<off_t>(offset));
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            failToWrite(path, errno);
        next += written;
        offset += static_cast<uint64_t>(written);
        count -= static_cast<size_t>(written);
    }
}

struct OutputSet::State {
    std::vector<PendingFile> files;
    std::map<std::filesystem::path, PartialFiles> folders;
    std::map<std::filesystem::path, size_t> byDestination;
    std::vector<std::string> notes;
    bool setsAside = false;
    /// Empty files that hold each folder's lock, where the first real file may be renamed early.
    std::vector<std::filesystem::path> anchors;

    /// Last to first, as PartialFiles asks.
    void removeTemporaries()
    {
        for (; !files.empty(); files.pop_back()) {
            const PendingFile& file = files.back();
            if ((file.stage == PendingFile::Stage::Unfinished && !file.isSetAside)
                || file.stage == PendingFile::Stage::Exchanged)
                ::unlink(file.temporary.c_str());
        }
        for (; !anchors.empty(); anchors.pop_back())
            ::unlink(anchors.back().c_str());
        folders.clear();
    }
};

OutputSet::OutputSet(bool setsAside)
    : m_state(std::make_unique<State>())
{
    m_state->setsAside = setsAside;
}

OutputSet::~OutputSet()
{
    m_state->removeTemporaries();
}

OutputSet::PendingFile& OutputSet::addPending(const std::filesystem::path& path,
                                              const std::filesystem::path& accessLike)
{
    const std::optional<mode_t> replacedMode = modeOfReplaced(path);
    const std::filesystem::path end = destinationOf(path);
    for (const std::filesystem::path& name : {path, end}) {
        if (const std::string_view store = storeHolding(name); !store.empty())
            failOn(path,
                   fmt::format("this {} {}, which is never written to", name == path ? "is in" : "leads into", store));
    }
    const std::filesystem::path folder = realFolderOf(path, end);
    const auto [entry, isOwn] = m_state->byDestination.try_emplace(folder / end.filename(), m_state->files.size());
    const auto& [destination, number] = *entry;
    if (!isOwn)
        failOn(
            path,
            fmt::format("this and {} lead to one file, which cannot hold both", m_state->files[number].path.string()));

    const auto [partials, isNewFolder] = m_state->folders.try_emplace(folder, folder);
    if (isNewFolder)
        append(m_state->notes, sweepPartialFiles(folder));
    if (isNewFolder && m_state->setsAside)
        m_state->anchors.push_back(partials->second.create(0644).path);
    const std::optional<mode_t> likeMode = accessLike.empty() ? std::nullopt : modeOfReplaced(accessLike);
    const std::optional<mode_t> mode = likeMode ? likeMode : replacedMode;
    // Whoever opened it now could read it later, so it starts as the owner's alone.
    auto [temporary, descriptor, failure] = partials->second.create(mode ? *mode & S_IRWXU : 0666);
    if (!descriptor)
        failOn(path,
               fmt::format("the file cannot be written{}: {}", end == path ? "" : " to " + destination.string(),
                           whyUnwritable(failure)));
    m_state->files.push_back({path, destination, std::move(temporary), std::move(descriptor)});
    PendingFile& file = m_state->files.back();
    if (mode)
        copyAccess(likeMode ? accessLike : path, file.held.number());
    return file;
}

size_t OutputSet::add(const std::filesystem::path& path, uint64_t size, const std::filesystem::path& accessLike)
{
    PendingFile& file = addPending(path, accessLike);
    // Only now, since a read-only disk has no room either.
    checkRoom(path, file.destination.parent_path(), size);
    if (const int code = reserveBytes(file.held.number(), size))
        failToWrite(path, code);
    if (m_state->files.size() > kMostOpenOutputs)
        file.release();
    return m_state->files.size() - 1;
}

size_t OutputSet::adopt(const std::filesystem::path& path, const std::filesystem::path& setAsideAs)
{
    PendingFile& file = addPending(path, {});
    file.release();
    ::unlink(std::exchange(file.temporary, setAsideAs).c_str());
    file.isSetAside = true;
    return m_state->files.size() - 1;
}

const std::filesystem::path& OutputSet::temporaryOf(size_t file) const
{
    return m_state->files[file].temporary;
}

void OutputSet::setAside(size_t file, const std::filesystem::path& name)
{
    PendingFile& pending = m_state->files[file];
    if (pending.held)
        pending.release();
    if (::rename(pending.temporary.c_str(), name.c_str()) != 0)
        failToWrite(pending.path, errno);
    pending.temporary = name;
    pending.isSetAside = true;
}

void OutputSet::write(size_t file, uint64_t offset, const void* bytes, size_t count) const
{
    const PendingFile& pending = m_state->files[file];
    Descriptor reopened = pending.held ? Descriptor() : pending.reopen();
    writeAt((pending.held ? pending.held : reopened).number(), pending.path, offset, bytes, count);
    pending.close(reopened);
}

void OutputSet::commit()
{
    std::vector<PendingFile>& files = m_state->files;
    for (PendingFile& file : files)
        file.finish();
    try {
        for (size_t number = files.size(); number-- > 0;)
            files[number].takeName(number > 0);
    } catch (...) {
        for (PendingFile& file : files)
            file.giveNameBack();
        throw;
    }
    m_state->removeTemporaries();
}

std::vector<std::string> OutputSet::notes() const
{
    return m_state->notes;
}

void writeWholeFile(const std::filesystem::path& path, std::string_view bytes)
{
    OutputFile file(path, bytes.size());
    file.write(0, bytes.data(), bytes.size());
    file.commit();
}

void makeFolders(const std::filesystem::path& folder)
{
    std::error_code failure;
    std::filesystem::create_directories(folder, failure);
    if (failure)
        failOn(folder,
               fmt::format("the folder cannot be made in {}: {}", nearestFolderTo(folder).string(),
                           whyUnwritable(failure.value())));
}

bool nameIsTaken(const std::filesystem::path& path)
{
    std::error_code ignored;
    return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

bool holdsAnything(const std::filesystem::path& path)
{
    std::error_code missing;
    return std::filesystem::file_size(path, missing) > 0 && !missing;
}

} // namespace tierscope
