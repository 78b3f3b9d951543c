#include "base/cursor.h"

#include <fmt/format.h>

#include <cstring>

namespace tierscope {

constexpr size_t kCursorBufferBytes = 16384;

Cursor::Cursor(InputFilePtr file)
    : m_file(std::move(file))
{
}

void Cursor::require(uint64_t count, uint64_t itemBytes) const
{
    if (count > remaining() / itemBytes)
        fail(fmt::format("the file is truncated or damaged: it ends after {} bytes, inside the record at byte {}",
                         m_file->size(), m_position));
}

std::string Cursor::readString(uint64_t count)
{
    require(count);
    std::string text(count, '\0');
    readInto(text.data(), text.size());
    return text;
}

void Cursor::skip(uint64_t count)
{
    require(count);
    m_position += count;
}

void Cursor::readInto(void* out, size_t count)
{
    require(count);
    if (count == 0)
        return;
    if (count >= kCursorBufferBytes) {
        m_file->read(m_position, count, out, Access::Header);
    } else {
        if (m_position + count > m_bufferStart + m_buffer.size()) {
            m_bufferStart = m_position;
            m_buffer.resize(std::min<uint64_t>(kCursorBufferBytes, remaining()));
            m_file->read(m_position, m_buffer.size(), m_buffer.data(), Access::Header);
        }
        std::memcpy(out, m_buffer.data() + (m_position - m_bufferStart), count);
    }
    m_position += count;
}

} // namespace tierscope
