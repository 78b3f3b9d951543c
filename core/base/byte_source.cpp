#include "base/byte_source.h"

namespace tierscope {
namespace {

class MemorySource final : public ByteSource {
public:
    explicit MemorySource(std::string bytes)
        : m_bytes(std::move(bytes))
    {
    }

    uint64_t size() const override { return m_bytes.size(); }
    void read(uint64_t offset, size_t count, void* out, Access /*access*/) const override
    {
        m_bytes.copy(static_cast<char*>(out), count, offset);
    }

private:
    std::string m_bytes;
};

} // namespace

Extent Extent::ofBytes(std::string bytes)
{
    const uint64_t size = bytes.size();
    return {std::make_shared<MemorySource>(std::move(bytes)), 0, size};
}

std::string Extent::readAll() const
{
    std::string bytes(size, '\0');
    read(0, bytes.size(), bytes.data(), Access::Sampled);
    return bytes;
}

} // namespace tierscope
