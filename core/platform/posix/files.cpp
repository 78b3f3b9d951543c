#include "platform/native_file.h"
#include "platform/posix/extras.h"
#include "platform/posix/last_error.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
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

/// macOS refuses more than 2 GiB at once.
constexpr size_t kMostTransferred = size_t{1} << 30;

int64_t nanoseconds(const timespec& time)
{
    return int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

template <typename Call, typename Bytes>
Transferred transfer(Call call, const Descriptor& file, uint64_t offset, Bytes* bytes, size_t count)
{
    for (;;) {
        const ssize_t done = call(file.number(), bytes, std::min(count, kMostTransferred), static_cast<off_t>(offset));
        if (done >= 0)
            return {static_cast<size_t>(done)};
        if (errno != EINTR)
            return {0, lastError()};
    }
}

} // namespace

std::error_code Descriptor::close()
{
    return failureOf(m_number < 0 ? 0 : ::close(std::exchange(m_number, -1)));
}

OpenedFile openForReading(const std::filesystem::path& path)
{
    return openedAs(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

OpenedFile openForWriting(const std::filesystem::path& path)
{
    return openedAs(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW));
}

// Above the standard streams, whose numbers are free if we were started with one closed.
OpenedFile duplicate(const Descriptor& file)
{
    return openedAs(::fcntl(file.number(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

uint64_t mostOpenFiles()
{
    rlimit limit{};
    return ::getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

FileState stateOf(const Descriptor& file)
{
    using enum std::filesystem::file_type;
    struct stat status{};
    if (::fstat(file.number(), &status) != 0)
        return {};
    const int64_t modified = nanoseconds(status.st_mtim);
    const auto other = S_ISDIR(status.st_mode) ? directory : unknown;
    // The change time catches an edit whose modification time was put back.
    return {S_ISREG(status.st_mode) ? regular : other, static_cast<uint64_t>(status.st_size), modified,
            fmt::format("{}:{}:{}:{}:{}", status.st_dev, status.st_ino, status.st_size, modified,
                        nanoseconds(status.st_ctim))};
}

Transferred readSome(const Descriptor& file, uint64_t offset, void* out, size_t count)
{
    return transfer(::pread, file, offset, out, count);
}

Transferred writeSome(const Descriptor& file, uint64_t offset, const void* bytes, size_t count)
{
    return transfer(::pwrite, file, offset, bytes, count);
}

std::error_code reserveBytes(const Descriptor& file, uint64_t size)
{
    if (const int code = extras::allocate(file.number(), size); code != EOPNOTSUPP)
        return {code, std::generic_category()};
    return failureOf(::ftruncate(file.number(), static_cast<off_t>(size)));
}

std::error_code flushToDisk(const Descriptor& file)
{
    return failureOf(::fsync(file.number()));
}

std::error_code renameOver(const std::filesystem::path& from, const std::filesystem::path& to)
{
    return failureOf(::rename(from.c_str(), to.c_str()));
}

bool exchangeNamesAtOnce(const std::filesystem::path& one, const std::filesystem::path& other)
{
    return extras::exchangeNames(one, other);
}

std::filesystem::path realPathOf(const std::filesystem::path& path)
{
    std::error_code missing;
    return std::filesystem::canonical(path, missing);
}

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

bool canBePath(std::string_view text)
{
    return text.find('\0') == std::string_view::npos;
}

} // namespace tierscope
