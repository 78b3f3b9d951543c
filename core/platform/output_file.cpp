#include "platform/output_file.h"

#include "base/error.h"
#include "base/text.h"
#include "platform/model_stores.h"
#include "platform/native_file.h"
#include "platform/partial_files.h"

#include <fmt/format.h>

#include <map>
#include <optional>
#include <utility>

namespace tierscope {
namespace {

/// The files of a set after these are opened for each write.
constexpr size_t kMostOpenOutputs = 8;

/// Throws unless the path is a regular file or is free.
bool isFileAlready(const std::filesystem::path& path)
{
    std::error_code failure;
    const std::filesystem::file_type type = std::filesystem::status(path, failure).type();
    if (type == std::filesystem::file_type::not_found)
        return false;
    // Among these are a loop of links, and a stranger's link that the system will not follow.
    if (failure)
        failToWrite(path, failure);
    if (type != std::filesystem::file_type::regular)
        failOn(path, "this is not a regular file, so it cannot be replaced");
    return true;
}

void removeIfPossible(const std::filesystem::path& path)
{
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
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
    if (const std::error_code refusal = whyClosedToWriting(folder))
        cause += fmt::format(", and cannot be made in {}: {}", folder.string(), whyUnwritable(refusal));
    failOn(path, cause);
}

void checkRoom(const std::filesystem::path& path, const std::filesystem::path& folder, uint64_t size)
{
    std::error_code unknown;
    auto [capacity, free, available] = std::filesystem::space(folder, unknown);
    // libc++ gives "unknown" for a count of zero.
    for (uintmax_t* bytes : {&capacity, &free, &available})
        *bytes = *bytes == UINTMAX_MAX ? 0 : *bytes;
    if (capacity > 0 && size > free)
        failOn(path, fmt::format("it needs {}, and the disk has {} free", formatBytes(size), formatBytes(available)));
}

/// `named` has a whole file throughout. `spare` is a free name beside them.
bool exchangeNames(const std::filesystem::path& temporary, const std::filesystem::path& named,
                   const std::filesystem::path& spare)
{
    if (exchangeNamesAtOnce(temporary, named))
        return true;
    std::error_code failure;
    std::filesystem::create_hard_link(named, spare, failure);
    const bool isMoved = !failure && !renameOver(temporary, named);
    if (!isMoved || renameOver(spare, temporary))
        removeIfPossible(spare);
    return isMoved;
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
    /// A free name for takeName() to use.
    std::filesystem::path spare;
    Descriptor held;
    /// Where the owner may not write to the finished file, its mode.
    std::optional<std::filesystem::perms> readOnlyMode;
    Stage stage = Stage::Unfinished;
    bool isSetAside = false;

    void release()
    {
        readOnlyMode = letOwnerWrite(held);
        close(held);
    }

    Descriptor reopen() const
    {
        auto [file, failure] = openForWriting(temporary);
        check(failure);
        return std::move(file);
    }

    void check(std::error_code failure) const
    {
        if (failure)
            failToWrite(path, failure);
    }

    void close(Descriptor& file) const { check(file.close()); }

    void finish()
    {
        Descriptor file = held ? std::move(held) : reopen();
        if (readOnlyMode)
            setMode(file, *readOnlyMode);
        // A power cut must not trade a good file for one that has not reached the disk. A new file risks nothing.
        if (isFileAlready(path))
            check(flushToDisk(file));
        close(file);
    }

    void takeName(bool mayBeUndone)
    {
        const bool replaces = nameIsTaken(destination);
        if (replaces && mayBeUndone && exchangeNames(temporary, destination, spare))
            stage = Stage::Exchanged;
        else if (const std::error_code failure = renameOver(temporary, destination))
            failOn(path, "the file cannot be put in place: " + systemReason(failure));
        else
            stage = replaces ? Stage::Replaced : Stage::Created;
    }

    void giveNameBack()
    {
        if ((stage == Stage::Exchanged && exchangeNames(temporary, destination, spare))
            || (stage == Stage::Created && !renameOver(destination, temporary)))
            stage = Stage::Unfinished;
    }
};

std::string whyUnwritable(std::error_code code)
{
    if (code == std::errc::read_only_file_system)
        return "the disk is read-only";
    if (code == std::errc::permission_denied || code == std::errc::operation_not_permitted)
        return fmt::format("the folder is read-only for this user ({})", systemReason(code));
    return systemReason(code);
}

void failToWrite(const std::filesystem::path& path, std::error_code code)
{
    failOn(path, "the file cannot be written: " + systemReason(code));
}

void writeAt(const Descriptor& file, const std::filesystem::path& path, uint64_t offset, const void* bytes,
             size_t count)
{
    for (size_t done = 0; done < count;) {
        const auto [written, failure] =
            writeSome(file, offset + done, static_cast<const char*>(bytes) + done, count - done);
        if (failure)
            failToWrite(path, failure);
        done += written;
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
                removeIfPossible(file.temporary);
        }
        for (; !anchors.empty(); anchors.pop_back())
            removeIfPossible(anchors.back());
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
    const bool replaces = isFileAlready(path);
    const std::filesystem::path end = destinationOf(path);
    for (const std::filesystem::path& name : {path, end}) {
        if (const std::string_view store = storeHolding(name); !store.empty())
            failOn(path,
                   fmt::format("this {} {}, which is never written to", name == path ? "is in" : "leads into", store));
    }
    const std::filesystem::path folder = realFolderOf(path, end);
    if (const std::error_code refusal = whyIrreplaceable(end))
        failToWrite(path, refusal);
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
        m_state->anchors.push_back(partials->second.create().path);
    const bool isLikeAnother = !accessLike.empty() && isFileAlready(accessLike);
    auto [temporary, opened] = partials->second.create(isLikeAnother ? accessLike : replaces ? path : "");
    if (opened.failure)
        failOn(path,
               fmt::format("the file cannot be written{}: {}", end == path ? "" : " to " + destination.string(),
                           whyUnwritable(opened.failure)));
    m_state->files.push_back(
        {path, destination, std::move(temporary), partials->second.nextName(), std::move(opened.descriptor)});
    return m_state->files.back();
}

size_t OutputSet::add(const std::filesystem::path& path, uint64_t size, const std::filesystem::path& accessLike)
{
    PendingFile& file = addPending(path, accessLike);
    // Only now, since a read-only disk has no room either.
    checkRoom(path, file.destination.parent_path(), size);
    file.check(reserveBytes(file.held, size));
    if (m_state->files.size() > kMostOpenOutputs)
        file.release();
    return m_state->files.size() - 1;
}

size_t OutputSet::adopt(const std::filesystem::path& path, const std::filesystem::path& setAsideAs)
{
    PendingFile& file = addPending(path, {});
    file.release();
    removeIfPossible(std::exchange(file.temporary, setAsideAs));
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
    pending.check(renameOver(pending.temporary, name));
    pending.temporary = name;
    pending.isSetAside = true;
}

void OutputSet::write(size_t file, uint64_t offset, const void* bytes, size_t count) const
{
    const PendingFile& pending = m_state->files[file];
    Descriptor reopened = pending.held ? Descriptor() : pending.reopen();
    writeAt(pending.held ? pending.held : reopened, pending.path, offset, bytes, count);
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
                           whyUnwritable(failure)));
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
