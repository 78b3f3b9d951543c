#include "platform/local_file.h"

#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

namespace tierscope {
namespace {

constexpr std::string_view kChangedOnDisk = "the file changed on disk while it was open, so open it again";

int64_t nanoseconds(const timespec& time)
{
    return int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

std::atomic<rlim_t> heldInputs = 0;

bool mayHoldAnotherInput()
{
    rlimit limit{};
    return ::getrlimit(RLIMIT_NOFILE, &limit) != 0 || heldInputs < limit.rlim_cur / 4;
}

Descriptor openForReading(const std::filesystem::path& path)
{
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    return Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

} // namespace

LocalFile::LocalFile(std::filesystem::path path)
    : InputFile(std::move(path))
{
    Descriptor file = openForReading(location());
    if (!file)
        failOn(location(),
               errno == ENOENT ? "there is no such file" : "the file cannot be opened: " + systemReason(errno));
    struct stat status{};
    if (::fstat(file.number(), &status) != 0 || !S_ISREG(status.st_mode))
        failOn(location(), S_ISDIR(status.st_mode) ? "this is a folder, not a file" : "this is not a regular file");
    m_size = static_cast<uint64_t>(status.st_size);
    m_modified = nanoseconds(status.st_mtim);
    // The change time catches an edit whose modification time was put back.
    m_identity =
        fmt::format("{}:{}:{}:{}:{}", status.st_dev, status.st_ino, m_size, m_modified, nanoseconds(status.st_ctim));
    if (mayHoldAnotherInput()) {
        m_held = std::move(file);
        ++heldInputs;
    } else {
        m_reopenAt = std::filesystem::absolute(location());
    }
}

LocalFile::~LocalFile()
{
    if (m_held)
        --heldInputs;
}

Descriptor LocalFile::reopen() const
{
    Descriptor file = openForReading(m_reopenAt);
    if (!file)
        failOn(location(),
               errno == ENOENT ? std::string(kChangedOnDisk) : "the file cannot be opened: " + systemReason(errno));
    checkIsSame(file);
    return file;
}

void LocalFile::fetch(uint64_t offset, size_t count, void* out) const
{
    const Descriptor reopened = m_held ? Descriptor() : reopen();
    auto* next = static_cast<char*>(out);
    while (count > 0) {
        const ssize_t got = ::pread((m_held ? m_held : reopened).number(), next, count, static_cast<off_t>(offset));
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            failOn(location(), "the file cannot be read: " + systemReason(errno));
        if (got == 0)
            failOn(location(), kChangedOnDisk);
        next += got;
        offset += static_cast<uint64_t>(got);
        count -= static_cast<size_t>(got);
    }
}

void LocalFile::checkUnchanged() const
{
    if (m_held)
        checkIsSame(m_held);
    else
        reopen();
}

void LocalFile::checkIsSame(const Descriptor& file) const
{
    struct stat status{};
    if (::fstat(file.number(), &status) != 0 || static_cast<uint64_t>(status.st_size) != m_size
        || nanoseconds(status.st_mtim) != m_modified)
        failOn(location(), kChangedOnDisk);
}

bool LocalFile::isAt(const std::filesystem::path& path) const
{
    std::error_code missing;
    return std::filesystem::equivalent(path, location(), missing);
}

InputFilePtr LocalFile::beside(const std::filesystem::path& name) const
{
    const std::filesystem::path path = location().parent_path() / name;
    std::error_code missing;
    return std::filesystem::exists(path, missing) ? std::make_shared<LocalFile>(path) : nullptr;
}

std::optional<uint64_t> LocalTree::sizeOf(const std::filesystem::path& path) const
{
    std::error_code missing;
    const uint64_t size = std::filesystem::file_size(path, missing);
    return missing ? std::nullopt : std::optional(size);
}

bool LocalTree::isFolder(const std::filesystem::path& path) const
{
    std::error_code missing;
    return std::filesystem::is_directory(path, missing);
}

std::vector<std::filesystem::path> LocalTree::entriesOf(const std::filesystem::path& folder) const
{
    std::error_code missing;
    std::vector<std::filesystem::path> entries(std::filesystem::directory_iterator(folder, missing), {});
    std::ranges::sort(entries);
    return entries;
}

} // namespace tierscope
