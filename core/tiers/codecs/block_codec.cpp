#include "tiers/codecs/block_codec.h"

#include "base/bytes.h"

#include <algorithm>

namespace tierscope {
namespace {

class BlockCodec : public Codec {
public:
    explicit BlockCodec(BlockFormat format)
        : Codec(format.traits)
        , m_format(std::move(format))
    {
    }

    PlaneSizes rowBytes(size_t columns) const override { return {blocksIn(columns) * block().bytes}; }

    float tensorScale(const Statistics& statistics) const override
    {
        return m_format.tensorScale ? m_format.tensorScale(statistics) : 1;
    }

    void encode(const float* values, Extents2D extents, const Guidance& guidance, const Planes& out) const override
    {
        m_format.encode({block(), blocksIn(extents.weights()), values, guidance.importance, guidance.tensorScale,
                         out[0], guidance.feedback});
    }

    void decode(const Planes& in, Extents2D extents, float tensorScale, float* out) const override
    {
        m_format.decode({block(), blocksIn(extents.weights()), in[0], tensorScale, out});
    }

protected:
    BlockSize block() const { return m_format.block; }
    size_t blocksIn(size_t weights) const { return divideUp(weights, block().weights); }

private:
    BlockFormat m_format;
};

void copyRows(const float* from, size_t fromColumns, size_t rows, float* to, size_t toColumns)
{
    const size_t shared = std::min(fromColumns, toColumns);
    for (size_t row = 0; row < rows; ++row) {
        float* end = std::copy_n(from + row * fromColumns, shared, to + row * toColumns);
        std::fill_n(end, toColumns - shared, 0.0F);
    }
}

/// Copies `count` fields of 1, 2 or a multiple of 8 bytes. Fixed sizes keep memcpy inline.
void copyFields(const uint8_t* from, size_t fromStride, uint8_t* to, size_t toStride, size_t bytes, size_t count)
{
    for (size_t field = 0; field < count; ++field, from += fromStride, to += toStride) {
        if (bytes == 1) {
            *to = *from;
        } else if (bytes == 2) {
            std::memcpy(to, from, 2);
        } else if (bytes == 16) {
            std::memcpy(to, from, 16);
        } else {
            for (size_t at = 0; at < bytes; at += 8)
                std::memcpy(to + at, from + at, 8);
        }
    }
}

class PlanarCodec final : public BlockCodec {
public:
    PlanarCodec(BlockFormat format, size_t codeBytes, size_t scaleBytes)
        : BlockCodec(std::move(format))
        , m_codeBytes(codeBytes)
        , m_scaleBytes(scaleBytes)
    {
    }

    PlaneSizes rowBytes(size_t columns) const override
    {
        const size_t blocks = blocksIn(columns);
        return {blocks * m_codeBytes, blocks * m_scaleBytes, hasZeroPoints() ? divideUp(blocks, 2) : 0};
    }

    void encode(const float* values, Extents2D extents, const Guidance& guidance, const Planes& out) const override
    {
        const Extents2D padded{extents.rows, roundUp(extents.columns, block().weights)};
        Guidance paddedGuidance = guidance;
        if (padded.columns != extents.columns) {
            float* paddedValues = scratch().values.reserve(padded.weights());
            copyRows(values, extents.columns, extents.rows, paddedValues, padded.columns);
            values = paddedValues;
            const size_t importanceRows = guidance.importance.size() / extents.columns;
            float* importance = scratch().importance.reserve(importanceRows * padded.columns);
            copyRows(guidance.importance.data(), extents.columns, importanceRows, importance, padded.columns);
            paddedGuidance.importance = {importance, importanceRows * padded.columns};
        }
        const size_t count = blocksIn(padded.weights());
        uint8_t* blocks = scratch().blocks.reserve(count * block().bytes);
        BlockCodec::encode(values, padded, paddedGuidance, {blocks});

        copyFields(blocks, block().bytes, out[0], m_codeBytes, m_codeBytes, count);
        copyFields(blocks + m_codeBytes, block().bytes, out[1], m_scaleBytes, m_scaleBytes, count);
        forEachZeroPoint(blocks, out[2], extents, [](const uint8_t& inBlock, uint8_t& packed, int shift) {
            packed = static_cast<uint8_t>(shift == 0 ? inBlock : packed | inBlock << shift);
        });
    }

    void decode(const Planes& in, Extents2D extents, float tensorScale, float* out) const override
    {
        const Extents2D padded{extents.rows, roundUp(extents.columns, block().weights)};
        const size_t count = blocksIn(padded.weights());
        uint8_t* blocks = scratch().blocks.reserve(count * block().bytes);
        copyFields(in[0], m_codeBytes, blocks, block().bytes, m_codeBytes, count);
        copyFields(in[1], m_scaleBytes, blocks + m_codeBytes, block().bytes, m_scaleBytes, count);
        forEachZeroPoint(blocks, in[2], extents,
                         [](uint8_t& inBlock, const uint8_t& packed, int shift) { inBlock = (packed >> shift) & 15; });

        float* values = padded.columns == extents.columns ? out : scratch().values.reserve(padded.weights());
        BlockCodec::decode({blocks}, padded, tensorScale, values);
        if (values != out)
            copyRows(values, padded.columns, extents.rows, out, extents.columns);
    }

private:
    struct Scratch {
        Buffer<float> values;
        Buffer<float> importance;
        Buffer<uint8_t> blocks;
    };

    static Scratch& scratch()
    {
        thread_local Scratch perThread;
        return perThread;
    }

    bool hasZeroPoints() const { return block().bytes > m_codeBytes + m_scaleBytes; }

    template <typename Visit>
    void forEachZeroPoint(uint8_t* blocks, uint8_t* plane, Extents2D extents, Visit visit) const
    {
        const size_t perRow = hasZeroPoints() ? blocksIn(extents.columns) : 0;
        for (size_t row = 0; row < extents.rows; ++row, plane += divideUp(perRow, 2)) {
            for (size_t index = 0; index < perRow; ++index, blocks += block().bytes)
                visit(blocks[block().bytes - 1], plane[index / 2], index % 2 == 0 ? 0 : 4);
        }
    }

    size_t m_codeBytes;
    size_t m_scaleBytes;
};

} // namespace

CodecPtr makeBlockCodec(BlockFormat format)
{
    format.traits.columnMultiple = format.block.weights;
    return std::make_shared<BlockCodec>(std::move(format));
}

CodecPtr makePlanarCodec(BlockFormat format, size_t codeBytes, size_t scaleBytes)
{
    return std::make_shared<PlanarCodec>(std::move(format), codeBytes, scaleBytes);
}

} // namespace tierscope
