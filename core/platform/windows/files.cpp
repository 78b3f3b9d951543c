#include "base/text.h"
#include "platform/native_file.h"
#include "platform/windows/win32.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

namespace tierscope {
namespace {

constexpr size_t kMostTransferred = size_t{1} << 30;

/// Files are opened as overlapped, since Windows would otherwise take their threads' reads and writes one at a time.
template <typename Call, typename Bytes>
Transferred transfer(Call call, const Descriptor& file, uint64_t offset, Bytes* bytes, size_t count)
{
    const Descriptor finished = newEvent();
    OVERLAPPED place{};
    place.Offset = static_cast<DWORD>(offset);
    place.OffsetHigh = static_cast<DWORD>(offset >> 32);
    place.hEvent = handleOf(finished);
    DWORD done = 0;
    const bool isBegun =
        call(handleOf(file), bytes, static_cast<DWORD>(std::min(count, kMostTransferred)), nullptr, &place)
        || ::GetLastError() == ERROR_IO_PENDING;
    if ((isBegun && ::GetOverlappedResult(handleOf(file), &place, &done, TRUE)) || ::GetLastError() == ERROR_HANDLE_EOF)
        return {done};
    return {0, lastError()};
}

/// Empty if the file has none, and is to take its folder's.
std::vector<std::byte> accessListOf(const std::filesystem::path& path)
{
    DWORD size = 0;
    ::GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
    std::vector<std::byte> list(size);
    if (!::GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, list.data(), size, &size))
        list.clear();
    return list;
}

} // namespace

std::error_code Descriptor::close()
{
    return failureUnless(m_number < 0 || ::CloseHandle(LongToHandle(std::exchange(m_number, -1))));
}

OpenedFile openForReading(const std::filesystem::path& path)
{
    return openExisting(path, GENERIC_READ, FILE_FLAG_OVERLAPPED | FILE_FLAG_BACKUP_SEMANTICS);
}

OpenedFile openForWriting(const std::filesystem::path& path)
{
    return openExisting(path, GENERIC_WRITE, FILE_FLAG_OVERLAPPED | FILE_FLAG_OPEN_REPARSE_POINT);
}

OpenedFile createFile(const std::filesystem::path& path, const std::filesystem::path& accessLike)
{
    std::vector<std::byte> list = accessLike.empty() ? std::vector<std::byte>() : accessListOf(accessLike);
    SECURITY_ATTRIBUTES security{sizeof security, list.empty() ? nullptr : list.data(), FALSE};
    return openedAs(::CreateFileW(path.c_str(), GENERIC_WRITE, kSharedWithAll, &security, CREATE_NEW,
                                  FILE_FLAG_OVERLAPPED, nullptr));
}

OpenedFile duplicate(const Descriptor& file)
{
    HANDLE self = ::GetCurrentProcess();
    HANDLE copy = INVALID_HANDLE_VALUE;
    const BOOL isCopied = ::DuplicateHandle(self, handleOf(file), self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS);
    return openedAs(isCopied ? copy : INVALID_HANDLE_VALUE);
}

uint64_t mostOpenFiles()
{
    return uint64_t{1} << 24;
}

FileState stateOf(const Descriptor& file)
{
    using enum std::filesystem::file_type;
    if (::GetFileType(handleOf(file)) != FILE_TYPE_DISK)
        return {unknown};
    BY_HANDLE_FILE_INFORMATION about{};
    FILE_BASIC_INFO times{};
    if (!::GetFileInformationByHandle(handleOf(file), &about)
        || !::GetFileInformationByHandleEx(handleOf(file), FileBasicInfo, &times, sizeof times))
        return {};
    const uint64_t size = uint64_t{about.nFileSizeHigh} << 32 | about.nFileSizeLow;
    // The change time catches an edit whose modification time was put back.
    return {(about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? directory : regular, size,
            times.LastWriteTime.QuadPart,
            fmt::format("{}:{}:{}:{}:{}:{}", about.dwVolumeSerialNumber, about.nFileIndexHigh, about.nFileIndexLow,
                        size, times.LastWriteTime.QuadPart, times.ChangeTime.QuadPart)};
}

Transferred readSome(const Descriptor& file, uint64_t offset, void* out, size_t count)
{
    return transfer(::ReadFile, file, offset, out, count);
}

Transferred writeSome(const Descriptor& file, uint64_t offset, const void* bytes, size_t count)
{
    return transfer(::WriteFile, file, offset, bytes, count);
}

std::error_code reserveBytes(const Descriptor& file, uint64_t size)
{
    FILE_END_OF_FILE_INFO end{};
    end.EndOfFile.QuadPart = static_cast<LONGLONG>(size);
    return failureUnless(::SetFileInformationByHandle(handleOf(file), FileEndOfFileInfo, &end, sizeof end));
}

std::error_code flushToDisk(const Descriptor& file)
{
    return failureUnless(::FlushFileBuffers(handleOf(file)));
}

// createFile() hands on no read-only mark, so there is no mode to change.
std::optional<std::filesystem::perms> letOwnerWrite(const Descriptor& /*file*/)
{
    return std::nullopt;
}

void setMode(const Descriptor& /*file*/, std::filesystem::perms /*mode*/) { }

std::error_code renameOver(const std::filesystem::path& from, const std::filesystem::path& to)
{
    // A virus scanner or the search indexer holds a new file for a moment.
    constexpr DWORD longestPause = 512;
    for (DWORD pause = 1; !::MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING); pause *= 2) {
        const DWORD code = ::GetLastError();
        if (pause > longestPause || (code != ERROR_ACCESS_DENIED && code != ERROR_SHARING_VIOLATION))
            return windowsError(code);
        ::Sleep(pause);
    }
    return {};
}

bool exchangeNamesAtOnce(const std::filesystem::path& /*one*/, const std::filesystem::path& /*other*/)
{
    return false;
}

std::error_code whyIrreplaceable(const std::filesystem::path& path)
{
    // After a colon, NTFS would take the rest for a hidden stream of another file.
    if (path.filename().native().find_first_of(L"<>:\"|?*") != std::wstring::npos)
        return windowsError(ERROR_INVALID_NAME);
    const DWORD attributes = ::GetFileAttributesW(path.c_str());
    if (attributes == INVALID_FILE_ATTRIBUTES)
        return {};
    if ((attributes & FILE_ATTRIBUTE_READONLY) != 0)
        return windowsError(ERROR_ACCESS_DENIED);
    // A model that llama.cpp has loaded fails here.
    const std::error_code failure = openExisting(path, DELETE, 0).failure;
    return failure == std::errc::no_such_file_or_directory ? std::error_code() : failure;
}

std::error_code whyClosedToWriting(const std::filesystem::path& folder)
{
    return openExisting(folder, FILE_ADD_SUBDIRECTORY, FILE_FLAG_BACKUP_SEMANTICS).failure;
}

// It takes the access list of the folder above, and those in a user's profile are private.
std::error_code makePrivateFolder(const std::filesystem::path& folder)
{
    return failureUnless(::CreateDirectoryW(folder.c_str(), nullptr));
}

// libstdc++ knows no links on Windows.
std::filesystem::path realPathOf(const std::filesystem::path& path)
{
    const Descriptor file = openExisting(path, 0, FILE_FLAG_BACKUP_SEMANTICS).descriptor;
    if (!file)
        return {};
    std::wstring name(UNICODE_STRING_MAX_CHARS, L'\0');
    name.resize(::GetFinalPathNameByHandleW(handleOf(file), name.data(), static_cast<DWORD>(name.size()), 0));
    // Some virtual disks give no name.
    if (name.empty())
        return std::filesystem::absolute(path).lexically_normal();
    constexpr std::wstring_view local = LR"(\\?\)";
    constexpr std::wstring_view shared = LR"(\\?\UNC\)";
    return name.starts_with(shared) ? LR"(\\)" + name.substr(shared.size()) : name.substr(local.size());
}

std::filesystem::path destinationOf(const std::filesystem::path& path)
{
    const DWORD attributes = ::GetFileAttributesW(path.c_str());
    const bool isLink = attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0;
    const std::filesystem::path end = isLink ? realPathOf(path) : "";
    return end.empty() ? path : end;
}

bool canBePath(std::string_view text)
{
    return firstStrayByte(text) == std::string_view::npos;
}

} // namespace tierscope
