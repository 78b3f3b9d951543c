#pragma once

#include "base/input_file.h"

namespace tierscope {

/// Where a model's files are looked for: on this machine, or in a repository. Paths are the files' locations.
class FileTree {
public:
    virtual ~FileTree() = default;

    /// Throws if there is no such file.
    virtual InputFilePtr open(const std::filesystem::path& path) const = 0;
    /// Nothing if it is not a file.
    virtual std::optional<uint64_t> sizeOf(const std::filesystem::path& path) const = 0;
    virtual bool isFolder(const std::filesystem::path& path) const = 0;
    /// Its files and folders, sorted.
    virtual std::vector<std::filesystem::path> entriesOf(const std::filesystem::path& folder) const = 0;

    /// What the user should know of where its files come from, a sentence each.
    virtual std::vector<std::string> notes() const { return {}; }
    /// For when they made no sense, which a bad reply that was kept would repeat for good.
    virtual void forgetCached() const { }

    bool isFile(const std::filesystem::path& path) const { return sizeOf(path).has_value(); }
    /// Null if there is no such file.
    InputFilePtr find(const std::filesystem::path& path) const { return isFile(path) ? open(path) : nullptr; }
};

} // namespace tierscope
