#pragma once

#include "base/byte_source.h"
#include "base/error.h"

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

    void read(uint64_t offset, size_t count, void* out) const final;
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

protected:
    explicit InputFile(std::filesystem::path location)
        : m_location(std::move(location))
    {
    }

private:
    virtual void fetch(uint64_t offset, size_t count, void* out) const = 0;

    std::filesystem::path m_location;
};

/// A hash of all its bytes.
uint64_t checksumOf(const InputFile& file, uint64_t seed = 0);
uint64_t totalSize(const std::vector<InputFilePtr>& files);
bool isAnyRemote(const std::vector<InputFilePtr>& files);

} // namespace tierscope
