// Here a file is locked by being open: an opening that will not share it fails.
#include "platform/file_locks.h"
#include "platform/windows/win32.h"

namespace tierscope {

bool lockWhileNamed(const Descriptor& /*file*/)
{
    return true;
}

Seizure seize(const std::filesystem::path& path)
{
    using enum Seizure::State;
    auto [file, failure] =
        openExisting(path, GENERIC_READ, FILE_FLAG_OPEN_REPARSE_POINT, FILE_SHARE_READ | FILE_SHARE_DELETE);
    if (!failure || failure == std::errc::no_such_file_or_directory)
        return {Abandoned, std::move(file)};
    return {failure == windowsError(ERROR_SHARING_VIOLATION) ? InUse : Unknown};
}

Descriptor lockFolder(const std::filesystem::path& folder, Waiting waiting)
{
    const std::filesystem::path path = folder / ".tierscope-lock";
    // A lock on its way out denies access for a moment, and a read-only folder does for good.
    for (int denials = 0; denials < 20; ::Sleep(5)) {
        auto [lock, failure] = openedAs(
            ::CreateFileW(path.c_str(), GENERIC_WRITE, 0, nullptr, OPEN_ALWAYS, FILE_FLAG_DELETE_ON_CLOSE, nullptr));
        if (!failure || waiting == Waiting::No)
            return std::move(lock);
        denials += failure == windowsError(ERROR_SHARING_VIOLATION) ? 0 : 1;
    }
    return {};
}

} // namespace tierscope
