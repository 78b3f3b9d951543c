// ONNX ternary: five weights to a byte, as base-3 digits with the first weight lowest. Each row starts a new byte.
// Value = (digit - 1) x the tensor's scale.
#include "tiers/codecs/codecs.h"
#include "tiers/codecs/row_levels.h"
#include "tiers/minifloat.h"

#include <vector>

namespace tierscope {
namespace {

class PackedTernaryCodec final : public Codec {
public:
    PackedTernaryCodec()
        : Codec({.key = "ternary planes", .tensorScale = TensorScale::Stored, .largestValue = 0})
    {
    }

    PlaneSizes rowBytes(size_t columns) const override { return {divideUp(columns, kTritsPerByte)}; }
    float tensorScale(const Statistics& statistics) const override { return ternaryScale(statistics); }

    void encode(const float* values, Extents2D extents, const Guidance& guidance, const Planes& out) const override
    {
        const float threshold = guidance.tensorScale / 2;
        const size_t bytes = rowBytes(extents.columns)[0];
        std::vector<uint8_t> padded(bytes * kTritsPerByte + sizeof(uint64_t), 1);
        uint8_t* digits = padded.data();
        uint8_t* next = out[0];
        std::vector<int8_t> levels(guidance.feedback ? extents.weights() : 0);
        if (guidance.feedback)
            roundRowsWithFeedback(values, extents, std::vector(extents.rows, guidance.tensorScale), 1,
                                  *guidance.feedback, levels.data());
        for (size_t row = 0; row < extents.rows; ++row, values += extents.columns) {
            if (guidance.feedback) {
                std::transform(&levels[row * extents.columns], &levels[row * extents.columns] + extents.columns, digits,
                               [](int8_t level) { return static_cast<uint8_t>(level + 1); });
            } else {
                for (size_t at = 0; at < extents.columns; ++at)
                    digits[at] = static_cast<uint8_t>(int{values[at] > threshold} + int{values[at] >= -threshold});
            }
            // One multiplication sums five digits with their powers of three into the fifth byte.
            for (size_t byte = 0; byte < bytes; ++byte)
                *next++ =
                    static_cast<uint8_t>(loadValue<uint64_t>(digits + byte * kTritsPerByte) * 0x0103091B51U >> 32);
        }
    }

    void decode(const Planes& in, Extents2D extents, float tensorScale, float* out) const override
    {
        std::array<std::array<float, kTritsPerByte>, 256> table;
        for (unsigned byte = 0; byte < table.size(); ++byte) {
            for (unsigned place = 0; place < kTritsPerByte; ++place)
                table[byte][place] = tritOf(byte, place) * tensorScale;
        }
        const uint8_t* next = in[0];
        for (size_t row = 0; row < extents.rows; ++row, out += extents.columns) {
            size_t at = 0;
            for (; at + kTritsPerByte <= extents.columns; at += kTritsPerByte)
                std::memcpy(out + at, table[*next++].data(), sizeof table[0]);
            if (at < extents.columns)
                std::copy_n(table[*next++].begin(), extents.columns - at, out + at);
        }
    }
};

} // namespace

CodecPtr codecs::ternaryPlanes()
{
    return std::make_shared<PackedTernaryCodec>();
}

} // namespace tierscope
