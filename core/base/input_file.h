#pragma once

#include "base/byte_source.h"
#include "base/error.h"

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

namespace tierscope {

class InputFile;
using InputFilePtr = std::shared_ptr<const InputFile>;

/// A file that is only read, wherever it is kept. Reads can be cancelled through a StopScope.
class InputFile : public ByteSource {
public:
    /// Where it is, as the user would name it.
    const std::filesystem::path& location() const { return m_location; }
    /// The last step of its location, fit to print.
    std::string name() const;

    void read(uint64_t offset, size_t count, void* out, Access access) const final;
    void read(uint64_t offset, size_t count, void* out) const { read(offset, count, out, Access::Streamed); }
    /// Up to `count` bytes from the start.
    std::string head(size_t count) const;

    /// Differs between any two files, and between any two states of one file.
    virtual const std::string& identity() const = 0;
    /// Throws if the file was written to since it was opened.
    virtual void checkUnchanged() const = 0;
    /// Whether this path on this machine leads to the file, under any name.
    virtual bool isAt(const std::filesystem::path& path) const = 0;
    /// Another file of its folder, such as a shard. Null if there is none of that name.
    virtual InputFilePtr beside(const std::filesystem::path& name) const = 0;
    /// Where another program finds it, with its neighbours. Empty if it is not on this machine.
    virtual std::filesystem::path localPath() const { return {}; }
    /// How much has come over the network. Nothing for a file that needs none.
    virtual std::optional<uint64_t> fetchedBytes() const { return {}; }

    /// Has all later reads go to a copy of it. Only the first copy counts.
    void readFrom(InputFilePtr copy) const;

protected:
    explicit InputFile(std::filesystem::path location)
        : m_location(std::move(location))
    {
    }

private:
    friend class WholeRead;

    virtual void setWholeRead(bool /*isOn*/) const { }
    virtual void finishWholeRead() const { }
    virtual void fetch(uint64_t offset, size_t count, void* out, Access access) const = 0;

    std::filesystem::path m_location;
    mutable std::once_flag m_copying;
    mutable InputFilePtr m_copy;
    mutable std::atomic<bool> m_hasCopy = false;
};

/// For work that reads all of some files, or nearly. While one lives, those that are downloaded are hashed as they
/// come.
class WholeRead {
public:
    explicit WholeRead(std::vector<InputFilePtr> files);
    ~WholeRead();
    WholeRead(const WholeRead&) = delete;
    WholeRead& operator=(const WholeRead&) = delete;

    /// Fetches what the work passed over, and throws unless each file has the hash that its server lists.
    void verify() const;

private:
    std::vector<InputFilePtr> m_files;
};

/// A hash of all its bytes.
uint64_t checksumOf(const ByteSource& file, uint64_t seed = 0);
uint64_t totalSize(const std::vector<InputFilePtr>& files);
bool isAnyRemote(const std::vector<InputFilePtr>& files);

} // namespace tierscope
