#pragma once

#include "platform/descriptor.h"

#include <cstdint>
#include <filesystem>

/// Each lock goes with its descriptor, and so with the process, however that ends.
namespace tierscope {

/// Marks a new file as in use. False if a sweep took it first. A disk without locks is never swept.
bool lockWhileNamed(const Descriptor& file);

/// Holds an unfinished file against its writer, if that one is gone.
struct Seizure {
    enum class State : uint8_t { Abandoned, InUse, Unknown };

    State state = State::Unknown;
    Descriptor file;
};

/// A file that is missing counts as abandoned.
Seizure seize(const std::filesystem::path& path);

enum class Waiting : uint8_t { No, Yes };

/// Nothing if another holds it, or if it cannot be locked.
Descriptor lockFolder(const std::filesystem::path& folder, Waiting waiting);

} // namespace tierscope
