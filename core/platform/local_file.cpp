#include "platform/local_file.h"

#include "base/text.h"

#include <fmt/format.h>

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

int openForReading(const std::filesystem::path& path)
{
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    constexpr int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
    const int descriptor = ::open(path.c_str(), flags);
    // A model with a file for each tensor can pass the usual soft limit of 1,024.
    if (rlimit limit{}; descriptor < 0 && errno == EMFILE && ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        ::setrlimit(RLIMIT_NOFILE, &limit);
        return ::open(path.c_str(), flags);
    }
    return descriptor;
}

} // namespace

LocalFile::LocalFile(std::filesystem::path path)
    : InputFile(std::move(path))
    , m_descriptor(openForReading(location()))
{
    if (m_descriptor < 0)
        failOn(location(),
               errno == ENOENT ? "there is no such file" : "the file cannot be opened: " + systemReason(errno));
    struct stat status{};
    if (::fstat(m_descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
        ::close(m_descriptor);
        failOn(location(), S_ISDIR(status.st_mode) ? "this is a folder, not a file" : "this is not a regular file");
    }
    m_size = static_cast<uint64_t>(status.st_size);
    m_modified = nanoseconds(status.st_mtim);
    // The change time catches an edit whose modification time was put back.
    m_identity =
        fmt::format("{}:{}:{}:{}:{}", status.st_dev, status.st_ino, m_size, m_modified, nanoseconds(status.st_ctim));
}

LocalFile::~LocalFile()
{
    ::close(m_descriptor);
}

void LocalFile::fetch(uint64_t offset, size_t count, void* out) const
{
    auto* next = static_cast<char*>(out);
    while (count > 0) {
        const ssize_t got = ::pread(m_descriptor, next, count, static_cast<off_t>(offset));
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
    struct stat status{};
    if (::fstat(m_descriptor, &status) != 0 || static_cast<uint64_t>(status.st_size) != m_size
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

} // namespace tierscope
