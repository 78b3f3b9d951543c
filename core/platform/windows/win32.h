#pragma once

#include "platform/native_file.h"

#include <windows.h>

namespace tierscope {

/// What POSIX allows as a matter of course: others may read, write, rename and remove a file that is open.
inline constexpr DWORD kSharedWithAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

inline HANDLE handleOf(const Descriptor& descriptor)
{
    return LongToHandle(descriptor.number());
}

inline Descriptor owning(HANDLE handle)
{
    return handle ? Descriptor(HandleToLong(handle)) : Descriptor();
}

inline std::error_code windowsError(DWORD code)
{
    return {static_cast<int>(code), std::system_category()};
}

inline std::error_code lastError()
{
    return windowsError(::GetLastError());
}

inline std::error_code failureUnless(BOOL succeeded)
{
    return succeeded ? std::error_code() : lastError();
}

inline OpenedFile openedAs(HANDLE handle)
{
    return {owning(handle), failureUnless(handle != INVALID_HANDLE_VALUE)};
}

inline OpenedFile openExisting(const std::filesystem::path& path, DWORD access, DWORD flags,
                               DWORD sharing = kSharedWithAll)
{
    return openedAs(::CreateFileW(path.c_str(), access, sharing, nullptr, OPEN_EXISTING, flags, nullptr));
}

inline Descriptor newEvent()
{
    return owning(::CreateEventW(nullptr, TRUE, FALSE, nullptr));
}

/// As one word of a command line, which the program's C library splits. A quote becomes `quote`.
std::string asCommandLineWord(std::string_view text, std::string_view quote);

} // namespace tierscope
