#include "platform/output_file.h"

#include "base/error.h"
#include "base/text.h"

#include <fmt/format.h>

#include <cerrno>
#include <fcntl.h>
#include <random>
#include <unistd.h>
#include <utility>

namespace tierscope {
namespace {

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

} // namespace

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

OutputFile::OutputFile(std::filesystem::path path, uint64_t size)
    : m_path(std::move(path))
{
    std::error_code ignored;
    const auto status = std::filesystem::status(m_path, ignored);
    if (std::filesystem::exists(status) && !std::filesystem::is_regular_file(status))
        failOn(m_path, "this is not a regular file, so it cannot be replaced");
    const auto folder = std::filesystem::absolute(m_path).parent_path();
    if (!std::filesystem::is_directory(folder, ignored))
        failOn(m_path, "its folder does not exist");
    if (const auto space = std::filesystem::space(folder, ignored); !ignored && space.capacity > 0 && size > space.free)
        failOn(m_path,
               fmt::format("it needs {}, and the disk has {} free", formatBytes(size), formatBytes(space.available)));

    m_temporary = folder / fmt::format(".tierscope-{:08x}.partial", std::random_device()());
    m_descriptor = ::open(m_temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (m_descriptor < 0)
        failToWrite(m_path, errno);
    if (const int code = reserveBytes(m_descriptor, size)) {
        discard();
        failToWrite(m_path, code);
    }
}

OutputFile::~OutputFile()
{
    discard();
}

void OutputFile::discard()
{
    if (m_descriptor >= 0)
        ::close(std::exchange(m_descriptor, -1));
    if (!m_temporary.empty())
        ::unlink(m_temporary.c_str());
}

void OutputFile::write(uint64_t offset, const void* bytes, size_t count) const
{
    writeAt(m_descriptor, m_path, offset, bytes, count);
}

void OutputFile::commit()
{
    // A power cut must not trade a good file for one that has not reached the disk. A new file risks nothing.
    if (nameIsTaken(m_path) && ::fsync(m_descriptor) != 0)
        failToWrite(m_path, errno);
    if (::close(std::exchange(m_descriptor, -1)) != 0 || ::rename(m_temporary.c_str(), m_path.c_str()) != 0)
        failToWrite(m_path, errno);
    m_temporary.clear();
}

void writeWholeFile(const std::filesystem::path& path, std::string_view bytes)
{
    OutputFile file(path, bytes.size());
    file.write(0, bytes.data(), bytes.size());
    file.commit();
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
