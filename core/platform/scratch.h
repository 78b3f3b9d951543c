#pragma once

#include "platform/descriptor.h"

#include <cstdint>
#include <filesystem>
#include <vector>

namespace tierscope {

/// A folder for large temporary files, deleted with this object. It is in the user's cache, or in TIERSCOPE_SCRATCH,
/// since /tmp may be held in memory. Making one deletes those that a killed process left.
class ScratchFolder {
public:
    ScratchFolder();
    ~ScratchFolder();
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;

    const std::filesystem::path& path() const { return m_path; }
    /// A new, empty folder inside.
    std::filesystem::path freshFolder(const char* name) const;

private:
    std::filesystem::path m_path;
    Descriptor m_lock;
};

/// Overwrites bytes of a scratch file where they are. Any thread may write.
class PatchedFile {
public:
    explicit PatchedFile(std::filesystem::path path);

    void write(uint64_t offset, const void* bytes, size_t count) const;

private:
    std::filesystem::path m_path;
    Descriptor m_file;
};

/// Deletes the scratch folders that killed processes left, and returns those that are in use.
std::vector<std::filesystem::path> sweepScratchFolders();
bool isInScratchFolder(const std::filesystem::path& path);

} // namespace tierscope
