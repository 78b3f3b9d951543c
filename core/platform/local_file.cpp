#include "platform/local_file.h"

#include "base/text.h"
#include "platform/native_file.h"
#include "platform/partial_files.h"

#include <algorithm>
#include <atomic>

namespace tierscope {
namespace {

constexpr std::string_view kChangedOnDisk = "the file changed on disk while it was open, so open it again";

std::atomic<uint64_t> heldInputs = 0;

Descriptor openInput(const std::filesystem::path& path, const std::filesystem::path& location,
                     std::string_view ifMissing)
{
    auto [file, failure] = openForReading(path);
    if (failure == std::errc::no_such_file_or_directory)
        failOn(location, ifMissing);
    if (failure)
        failOn(location, "the file cannot be opened: " + systemReason(failure));
    return std::move(file);
}

} // namespace

LocalFile::LocalFile(std::filesystem::path path)
    : InputFile(std::move(path))
{
    using std::filesystem::file_type;
    Descriptor file = openInput(location(), location(), "there is no such file");
    const FileState state = stateOf(file);
    if (state.type != file_type::regular)
        failOn(location(),
               state.type == file_type::directory ? "this is a folder, not a file" : "this is not a regular file");
    keepFromSweeps(location());
    m_size = state.size;
    m_modified = state.modified;
    m_identity = state.identity;
    if (heldInputs < mostOpenFiles() / 4) {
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
    Descriptor file = openInput(m_reopenAt, location(), kChangedOnDisk);
    checkIsSame(file);
    return file;
}

void LocalFile::fetch(uint64_t offset, size_t count, void* out, Access /*access*/) const
{
    const Descriptor reopened = m_held ? Descriptor() : reopen();
    auto* next = static_cast<char*>(out);
    while (count > 0) {
        const auto [got, failure] = readSome(m_held ? m_held : reopened, offset, next, count);
        if (failure)
            failOn(location(), "the file cannot be read: " + systemReason(failure));
        if (got == 0)
            failOn(location(), kChangedOnDisk);
        next += got;
        offset += got;
        count -= got;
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
    if (const FileState state = stateOf(file); state.size != m_size || state.modified != m_modified)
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
