#include "onnx/weights/stored_views.h"

#include "base/bytes.h"

#include <atomic>
#include <cstring>

namespace tierscope::onnx {
namespace {

/// A band takes one read for each input, so it is made tall enough for those reads to be long.
constexpr uint64_t kBandBytes = uint64_t{1} << 21;

size_t valueWidth(const Codec& codec)
{
    return codec.rowBytes(1)[0];
}

class ChannelOrderSource final : public ByteSource {
public:
    ChannelOrderSource(const Storage& storage, const Channels& channels)
        : m_stored(storage.bytes)
        , m_channels(channels)
        , m_tapBytes(channels.taps * valueWidth(*storage.codec))
        , m_rowBytes(channels.inputs * m_tapBytes)
    {
    }

    uint64_t size() const override { return m_stored.size; }

    void read(uint64_t offset, size_t count, void* out, Access access) const override
    {
        // A thread reads its rows a few at a time, so it keeps the band that it was last in.
        thread_local Band band;
        for (size_t done = 0; done < count;) {
            const uint64_t at = offset + done;
            if (band.source != m_number || at < band.start || at >= band.start + band.bytes.size())
                band = bandFrom(at / m_rowBytes, access);
            done += band.bytes.copy(static_cast<char*>(out) + done, count - done, at - band.start);
        }
    }

private:
    struct Band {
        uint64_t source = 0;
        uint64_t start = 0;
        std::string bytes;
    };

    static uint64_t nextNumber()
    {
        static std::atomic<uint64_t> last = 0;
        return ++last;
    }

    Band bandFrom(uint64_t row, Access access) const
    {
        const uint64_t group = row / m_channels.outputs;
        const uint64_t output = row % m_channels.outputs;
        const uint64_t rows = std::min(divideUp(kBandBytes, m_rowBytes), m_channels.outputs - output);
        Band band{m_number, row * m_rowBytes, std::string(rows * m_rowBytes, '\0')};
        std::string line(rows * m_tapBytes, '\0');
        for (uint64_t input = 0; input < m_channels.inputs; ++input) {
            m_stored.read(((group * m_channels.inputs + input) * m_channels.outputs + output) * m_tapBytes, line.size(),
                          line.data(), access);
            for (uint64_t each = 0; each < rows; ++each)
                std::memcpy(&band.bytes[each * m_rowBytes + input * m_tapBytes], &line[each * m_tapBytes], m_tapBytes);
        }
        return band;
    }

    Extent m_stored;
    Channels m_channels;
    uint64_t m_tapBytes;
    uint64_t m_rowBytes;
    /// Unlike its address, no later source can have it.
    uint64_t m_number = nextNumber();
};

class RetypedSource final : public ByteSource {
public:
    RetypedSource(Storage storage, CodecPtr codec)
        : m_storage(std::move(storage))
        , m_codec(std::move(codec))
    {
    }

    uint64_t size() const override
    {
        return m_storage.bytes.size / valueWidth(*m_storage.codec) * valueWidth(*m_codec);
    }

    void read(uint64_t offset, size_t count, void* out, Access access) const override
    {
        const size_t width = valueWidth(*m_codec);
        std::vector<float> values(divideUp(offset % width + count, width));
        readStoredValues(m_storage, offset / width, values.size(), values.data(), access);
        std::vector<uint8_t> bytes(values.size() * width);
        m_codec->encode(values.data(), {1, values.size()}, {}, {bytes.data()});
        std::copy_n(bytes.data() + offset % width, count, static_cast<uint8_t*>(out));
    }

private:
    Storage m_storage;
    CodecPtr m_codec;
};

} // namespace

void readStoredValues(const Storage& storage, uint64_t first, size_t count, float* out, Access access)
{
    const size_t width = valueWidth(*storage.codec);
    if (width == sizeof(float))
        return storage.bytes.read(first * width, count * width, out, access);
    std::vector<uint8_t> bytes(count * width);
    storage.bytes.read(first * width, bytes.size(), bytes.data(), access);
    storage.codec->decode({bytes.data()}, {1, count}, 1, out);
}

Storage inChannelOrder(const Storage& storage, const Channels& channels)
{
    return {{std::make_shared<ChannelOrderSource>(storage, channels), 0, storage.bytes.size}, storage.codec};
}

Extent asFloats(const Storage& storage, const CodecPtr& codec)
{
    const auto source = std::make_shared<RetypedSource>(storage, codec);
    return {source, 0, source->size()};
}

} // namespace tierscope::onnx
