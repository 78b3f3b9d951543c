#pragma once

#include "base/file_tree.h"
#include "platform/descriptor.h"

namespace tierscope {

/// A regular file on this machine, opened read-only. Once such files hold a quarter of the descriptors that the process
/// may have, further ones are opened for each read, so a model can have any number of files.
class LocalFile final : public InputFile {
public:
    explicit LocalFile(std::filesystem::path path);
    ~LocalFile() override;
    LocalFile(const LocalFile&) = delete;
    LocalFile& operator=(const LocalFile&) = delete;

    uint64_t size() const override { return m_size; }
    const std::string& identity() const override { return m_identity; }
    void checkUnchanged() const override;
    bool isAt(const std::filesystem::path& path) const override;
    InputFilePtr beside(const std::filesystem::path& name) const override;
    std::filesystem::path localPath() const override { return location(); }

private:
    void fetch(uint64_t offset, size_t count, void* out, Access access) const override;
    Descriptor reopen() const;
    void checkIsSame(const Descriptor& file) const;

    /// Nothing if it is opened for each read, from `m_reopenAt`.
    Descriptor m_held;
    std::filesystem::path m_reopenAt;
    uint64_t m_size = 0;
    int64_t m_modified = 0;
    std::string m_identity;
};

class LocalTree final : public FileTree {
public:
    InputFilePtr open(const std::filesystem::path& path) const override { return std::make_shared<LocalFile>(path); }
    std::optional<uint64_t> sizeOf(const std::filesystem::path& path) const override;
    bool isFolder(const std::filesystem::path& path) const override;
    std::vector<std::filesystem::path> entriesOf(const std::filesystem::path& folder) const override;
};

} // namespace tierscope
