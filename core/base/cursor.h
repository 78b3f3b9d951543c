#pragma once

#include "base/input_file.h"

#include <vector>

namespace tierscope {

/// Reads a file front to back through a small buffer. Passing the end is an Error that calls the file truncated.
class Cursor {
public:
    explicit Cursor(InputFilePtr file);

    const InputFilePtr& file() const { return m_file; }
    uint64_t position() const { return m_position; }
    uint64_t remaining() const { return m_file->size() - m_position; }

    template <typename T>
    T read()
    {
        T value;
        readInto(&value, sizeof value);
        return value;
    }
    std::string readString(uint64_t count);
    void skip(uint64_t count);
    /// Throws unless `count` items of `itemBytes` each are left, so that no count is trusted before allocating.
    void require(uint64_t count, uint64_t itemBytes = 1) const;

    [[noreturn]] void fail(std::string_view cause) const { failOn(m_file->location(), cause); }

private:
    void readInto(void* out, size_t count);

    InputFilePtr m_file;
    uint64_t m_position = 0;
    uint64_t m_bufferStart = 0;
    std::vector<char> m_buffer;
};

} // namespace tierscope
