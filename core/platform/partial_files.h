#pragma once

#include "platform/native_file.h"

#include <filesystem>
#include <string>
#include <vector>

namespace tierscope {

/// Makes one writer's unfinished files in one folder: ".tierscope-XXXXXXXX.partial", and after it
/// ".tierscope-XXXXXXXX-1.partial" and so on. While this object lives it holds a lock on the first, which tells a sweep
/// that all of them are in use. So the first must be the last to be renamed or removed.
class PartialFiles {
public:
    struct Created {
        std::filesystem::path path;
        OpenedFile file;
    };

    explicit PartialFiles(std::filesystem::path folder)
        : m_folder(std::move(folder))
    {
    }

    /// `accessLike` is as for createFile().
    Created create(const std::filesystem::path& accessLike = {});
    /// A name that no file has had, once the first is created.
    std::filesystem::path nextName();

private:
    std::filesystem::path m_folder;
    std::string m_stem;
    size_t m_count = 0;
    Descriptor m_lock;
};

/// No sweep by this process will remove it. An input may be a leftover that the user is trying to rescue.
void keepFromSweeps(const std::filesystem::path& input);

/// Removes the unfinished files of writers that are gone. Returns what the user should know, a sentence each.
std::vector<std::string> sweepPartialFiles(const std::filesystem::path& folder);

} // namespace tierscope
