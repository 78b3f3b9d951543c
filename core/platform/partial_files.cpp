#include "platform/partial_files.h"

#include "base/text.h"
#include "platform/file_locks.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <map>
#include <mutex>
#include <random>
#include <set>

namespace tierscope {
namespace {

std::mutex inputsMutex;
std::set<std::filesystem::path> partialInputs;

bool isInput(const std::filesystem::path& path)
{
    const std::scoped_lock lock(inputsMutex);
    // On Windows a real path takes opening the file, which puts off its writer's deleting it.
    return !partialInputs.empty() && partialInputs.contains(realPathOf(path));
}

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
            && std::filesystem::is_regular_file(entry->symlink_status(gone)) && !isInput(entry->path()))
            found[stem + ".partial"].push_back(entry->path());
    }
    return found;
}

} // namespace

std::filesystem::path PartialFiles::nextName()
{
    return m_folder / fmt::format("{}-{}.partial", m_stem, ++m_count);
}

PartialFiles::Created PartialFiles::create(const std::filesystem::path& accessLike)
{
    if (m_lock) {
        const std::filesystem::path path = nextName();
        return {path, createFile(path, accessLike)};
    }
    for (int tries = 1;; ++tries) {
        m_stem = fmt::format(".tierscope-{:08x}", std::random_device()());
        const std::filesystem::path path = m_folder / (m_stem + ".partial");
        OpenedFile first = createFile(path, accessLike);
        if (tries < 10 && (first.failure ? first.failure == std::errc::file_exists : !lockWhileNamed(first.descriptor)))
            continue;
        if (first.failure)
            return {path, std::move(first)};
        // A copy, so that the lock outlasts the writer's closing the file.
        OpenedFile copy = duplicate(first.descriptor);
        m_lock = std::move(copy.descriptor);
        if (m_lock)
            return {path, std::move(first)};
        std::error_code ignored;
        std::filesystem::remove(path, ignored);
        return {path, std::move(copy)};
    }
}

void keepFromSweeps(const std::filesystem::path& input)
{
    if (std::filesystem::path path = realPathOf(input); path.extension() == ".partial") {
        const std::scoped_lock lock(inputsMutex);
        partialInputs.insert(std::move(path));
    }
}

std::vector<std::string> sweepPartialFiles(const std::filesystem::path& folder)
{
    uint64_t removed = 0;
    uint64_t freed = 0;
    std::vector<std::string> kept;
    for (const auto& [firstName, paths] : partialFilesIn(folder)) {
        const LockAttempt writer = tryLock(folder / firstName);
        if (writer.state == LockAttempt::State::InUse)
            continue;
        for (const std::filesystem::path& path : paths) {
            std::error_code failure;
            const uint64_t size = std::filesystem::file_size(path, failure);
            if (failure || (path.filename() != firstName && tryLock(path).state == LockAttempt::State::InUse))
                continue;
            if (writer.state == LockAttempt::State::Abandoned && std::filesystem::remove(path, failure)) {
                ++removed;
                freed += size;
            } else if (writer.state == LockAttempt::State::Unknown || failure) {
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
