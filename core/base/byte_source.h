#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace tierscope {

/// How a reader goes through a file, which decides how much of a remote one is fetched.
enum class Access : uint8_t {
    /// Whole tensors, which are read ahead.
    Streamed,
    /// Scattered rows: what is asked for and no more.
    Sampled,
    /// Straight on, to an end that is not known yet.
    Header
};

/// Bytes that any thread may read. They are always copied out, so a file that shrinks is an Error and not a signal.
class ByteSource {
public:
    virtual ~ByteSource() = default;
    virtual uint64_t size() const = 0;
    virtual void read(uint64_t offset, size_t count, void* out, Access access) const = 0;
    /// Tells a source that reads ahead where to stop.
    virtual void noteTensor(uint64_t /*offset*/, uint64_t /*size*/) const { }
};

struct Extent {
    std::shared_ptr<const ByteSource> source;
    uint64_t offset = 0;
    uint64_t size = 0;

    static Extent ofBytes(std::string bytes);
    void read(uint64_t start, size_t count, void* out, Access access = Access::Streamed) const
    {
        source->read(offset + start, count, out, access);
    }
    std::string readAll() const;
};

} // namespace tierscope
