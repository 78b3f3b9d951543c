#pragma once

#include "platform/descriptor.h"

#include <cstdint>
#include <filesystem>

/// Each lock goes with its descriptor, and so with the process, however that ends.
namespace tierscope {

/// Marks a new file as in use. False if a sweep took it first. A disk without locks is never swept.
bool lockWhileNamed(const Descriptor& file);

/// Holds an unfinished file against its writer, if that one is gone.
struct LockAttempt {
    enum class State : uint8_t { Abandoned, InUse, Unknown };

    State state = State::Unknown;
    Descriptor file;
};

/// A file that is missing counts as abandoned.
LockAttempt tryLock(const std::filesystem::path& path);

enum class Locking : uint8_t {
    Try,
    Wait,
    /// Waits, and lets others share it too.
    Share
};
/// Nothing if another holds it, or if it cannot be locked.
Descriptor lockFolder(const std::filesystem::path& folder, Locking locking);

} // namespace tierscope
