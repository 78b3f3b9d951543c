#include "onnx/counterparts.h"

#include "base/bytes.h"
#include "tiers/block_codec.h"

namespace tierscope::onnx {
namespace {

template <typename Integer>
CodecPtr integerReader()
{
    return makeBlockCodec({{"integers"}, {1, 1}, nullptr, [](const DecodeBatch& batch) {
                               std::copy_n(reinterpret_cast<const Integer*>(batch.in), batch.blocks, batch.out);
                           }});
}

/// The tensor with a codec, where it holds floats or 8-bit integers.
std::optional<Tensor> readable(const Tensor* tensor)
{
    if (!tensor || tensor->weights() == 0 || tensor->storage.bytes.size != tensor->bytes)
        return std::nullopt;
    Tensor copy = *tensor;
    if (tensor->type == "int8" || tensor->type == "uint8")
        copy.storage.codec = tensor->type == "int8" ? integerReader<int8_t>() : integerReader<uint8_t>();
    return copy.storage.codec ? std::optional(copy) : std::nullopt;
}

std::vector<float> valuesIn(const Tensor& tensor, size_t first, size_t count)
{
    const size_t itemBytes = tensor.storage.codec->rowBytes(1)[0];
    std::vector<uint8_t> bytes(count * itemBytes);
    tensor.storage.bytes.read(first * itemBytes, bytes.size(), bytes.data());
    std::vector<float> values(count);
    tensor.storage.codec->decode({bytes.data()}, {1, count}, 1, values.data());
    return values;
}

class Parts {
public:
    Parts(const Model& model, const Tensor& original)
        : m_model(model)
        , m_original(original)
    {
    }

    /// (code - zero point) x scale, with one scale for the tensor or one for each row or column.
    std::optional<Counterpart> bytes() const
    {
        const auto codes = part("_quantized");
        const auto scale = part("_scale");
        const auto zero = part("_zero_point");
        if (!codes || !scale || codes->shape != m_original.shape || (zero && zero->weights() != scale->weights()))
            return std::nullopt;
        const Extents2D extents = m_original.extents;
        const size_t count = scale->weights();
        if (count != 1 && count != extents.rows && count != extents.columns)
            return std::nullopt;
        const auto read = [extents, readCodes = readerLike(*codes, m_original), scales = valuesIn(*scale, 0, count),
                           zeros = zero ? valuesIn(*zero, 0, count)
                                        : std::vector<float>(count)](const Tile& tile, TileReader& reader, float* out) {
            readCodes(tile, reader, out);
            for (size_t row = tile.firstRow; row < tile.firstRow + tile.rows; ++row) {
                for (size_t column = 0; column < extents.columns; ++column, ++out) {
                    const size_t at = scales.size() == extents.rows ? row : column % scales.size();
                    *out = (*out - zeros[at]) * scales[at];
                }
            }
        };
        return Counterpart{count == 1 ? codes->type + " per tensor" : "q8", tier("q8"),
                           codes->bytes + scale->bytes + (zero ? zero->bytes : 0), read};
    }

    /// MatMulNBits' layout, with scales of any float type.
    std::optional<Counterpart> nibbles() const
    {
        const auto codes = part("_Q4");
        const auto scales = part("_scales");
        const auto zeros = part("_zero_points");
        const size_t rows = m_original.extents.rows;
        const size_t columns = m_original.extents.columns;
        if (!codes || !scales || codes->type != "uint8" || codes->shape.size() != 3 || codes->shape[0] != rows)
            return std::nullopt;
        const size_t blocks = codes->shape[1];
        const size_t blockSize = 2 * codes->shape[2];
        const size_t zeroBytes = divideUp(blocks, 2);
        if (blocks != divideUp(columns, blockSize) || scales->weights() != rows * blocks
            || (zeros && (zeros->type != "uint8" || zeros->weights() != rows * zeroBytes)))
            return std::nullopt;
        const auto read = [=, codes = *codes, scales = *scales](const Tile& tile, TileReader&, float* out) {
            const auto nibble = [](const std::vector<float>& packed, size_t at) {
                return static_cast<float>(static_cast<int>(packed[at / 2]) >> (at % 2 * 4) & 15);
            };
            for (size_t row = tile.firstRow; row < tile.firstRow + tile.rows; ++row) {
                const std::vector<float> packed = valuesIn(codes, row * blocks * blockSize / 2, blocks * blockSize / 2);
                const std::vector<float> factors = valuesIn(scales, row * blocks, blocks);
                const std::vector<float> offsets =
                    zeros ? valuesIn(*zeros, row * zeroBytes, zeroBytes) : std::vector<float>(zeroBytes, 0x88);
                for (size_t column = 0; column < columns; ++column)
                    *out++ =
                        (nibble(packed, column) - nibble(offsets, column / blockSize)) * factors[column / blockSize];
            }
        };
        const char* name = zeros ? "q4z" : "q4";
        return Counterpart{name, tier(name), codes->bytes + scales->bytes + (zeros ? zeros->bytes : 0), read,
                           std::ranges::count(kBlockSizes, blockSize) > 0 ? std::optional(blockSize) : std::nullopt};
    }

    /// A tier that only Tierscope writes, whose own codec reads it.
    std::optional<Counterpart> own(const char* name, std::initializer_list<const char*> suffixes) const
    {
        const CodecPtr codec = tier(name)->codec(TierFamily::Onnx);
        const size_t columns = m_original.extents.columns;
        const auto scale = part("_scale");
        std::vector<Extent> planes;
        for (const char* suffix : suffixes) {
            const auto plane = part(suffix);
            if (!plane || plane->bytes != codec->rowBytes(columns)[planes.size()] * m_original.extents.rows)
                return std::nullopt;
            planes.push_back(plane->storage.bytes);
        }
        if (!scale)
            return std::nullopt;
        const auto read = [=, tensorScale = valuesIn(*scale, 0, 1).front()](const Tile& tile, TileReader&, float* out) {
            Buffer<uint8_t> buffer;
            const Planes in = planesIn(buffer, *codec, {tile.rows, columns});
            for (size_t plane = 0; plane < planes.size(); ++plane)
                planes[plane].read(tile.firstRow * codec->rowBytes(columns)[plane],
                                   tile.rows * codec->rowBytes(columns)[plane], in[plane]);
            codec->decode(in, {tile.rows, columns}, tensorScale, out);
        };
        return Counterpart{name, tier(name), codec->payloadBytes(m_original.extents), read};
    }

private:
    static const Tier* tier(const char* name) { return &tierNamed(TierFamily::Onnx, name); }
    std::optional<Tensor> part(const char* suffix) const { return readable(m_model.find(m_original.name + suffix)); }

    const Model& m_model;
    const Tensor& m_original;
};

} // namespace

std::optional<Counterpart> quantisedCounterpart(const Model& model, const Tensor& original)
{
    if (!original.isDecodable() || original.id != original.name)
        return std::nullopt;
    const Parts parts(model, original);
    for (auto found : {parts.bytes(), parts.nibbles(), parts.own("ternary", {"_trits"}),
                       parts.own("nvfp4", {"_fp4", "_block_scales"})}) {
        if (found)
            return found;
    }
    return std::nullopt;
}

} // namespace tierscope::onnx
