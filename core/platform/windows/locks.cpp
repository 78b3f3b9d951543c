// Here a file is locked by being open: an opening that will not share it fails.
#include "platform/file_locks.h"
#include "platform/windows/win32.h"

namespace tierscope {

bool lockWhileNamed(const Descriptor& /*file*/)
{
    return true;
}

LockAttempt tryLock(const std::filesystem::path& path)
{
    using enum LockAttempt::State;
    auto [file, failure] =
        openExisting(path, GENERIC_READ, FILE_FLAG_OPEN_REPARSE_POINT, FILE_SHARE_READ | FILE_SHARE_DELETE);
    if (!failure || failure == std::errc::no_such_file_or_directory)
        return {Abandoned, std::move(file)};
    return {failure == windowsError(ERROR_SHARING_VIOLATION) ? InUse : Unknown};
}

Descriptor lockFolder(const std::filesystem::path& folder, Locking locking)
{
    const std::filesystem::path path = folder / ".tierscope-lock";
    const bool isShared = locking == Locking::Share;
    // A lock on its way out denies access for a moment, and a read-only folder does for good.
    for (int denials = 0; denials < 20; ::Sleep(5)) {
        auto [lock, failure] =
            openedAs(::CreateFileW(path.c_str(), GENERIC_WRITE, isShared ? kSharedWithAll : 0, nullptr, OPEN_ALWAYS,
                                   isShared ? 0 : FILE_FLAG_DELETE_ON_CLOSE, nullptr));
        if (!failure || locking == Locking::Try)
            return std::move(lock);
        denials += failure == windowsError(ERROR_SHARING_VIOLATION) ? 0 : 1;
    }
    return {};
}

} // namespace tierscope
