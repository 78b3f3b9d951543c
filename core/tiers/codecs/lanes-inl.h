// The frame that every block encoder runs in. Each vector lane holds one whole block, so an encoder reads like scalar
// code, needs no horizontal step, and gives the same bytes at any vector width.
//
// A codec is a Scheme, which holds the scales of one block in each lane and offers these steps:
//   groupWeights(blockWeights)   how many weights share a scale
//   prepare(blocks)              weighs the errors, and chooses what the block's groups share
//   chooseScale(blocks, group)   chooses that group's scale, and returns a rounder with code(value) and decoded(value)
//   pack(codes, out)             lays out the scales and the codes
// A Scheme with a kRunWeights rounds that many weights as one, and its rounder has round(run) instead.
#if defined(TIERSCOPE_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TIERSCOPE_LANES_INL
#undef TIERSCOPE_LANES_INL
#else
#define TIERSCOPE_LANES_INL
#endif

#include "tiers/codecs/bit_field.h"
#include "tiers/codecs/block_codec.h"
#include "tiers/codecs/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {

inline constexpr size_t kMostBlockWeights = 256;
inline constexpr size_t kMostBlockBytes = 212;

/// values[i] holds weight i of each lane's block.
struct LaneBlocks {
    Floats* values = nullptr;
    /// The importance of each weight if `hasImportance`, until weighErrors() puts the search's weights here.
    Floats* weights = nullptr;
    size_t count = 0;
    bool hasImportance = false;
    float tensorScale = 1;
    /// Feedback moves a group's values between prepare() and chooseScale().
    bool valuesMove = false;
};

/// For a Scheme whose block has one scale.
struct OneGroup {
    static constexpr size_t groupWeights(size_t blockWeights) { return blockWeights; }
};

using Codes = std::span<const Ints>;

/// Weights that are rounded as one, with room for as many codes and decoded values.
struct LaneRun {
    const Floats* values;
    const Floats* weights;
    Ints* codes;
    /// May be null.
    Floats* decoded;
};

template <class Scheme>
concept RoundsRuns = Scheme::kRunWeights > 1;

/// Gathers each lane's block as 32-bit words.
class LanePacker {
public:
    explicit LanePacker(size_t blockBytes)
        : m_blockBytes(blockBytes)
    {
    }

    HWY_INLINE void clear()
    {
        for (size_t word = 0; word <= m_blockBytes / 4; ++word)
            m_words[word] = ints(0);
    }

    /// ORs up to four bytes into the block.
    HWY_INLINE void put(size_t byte, Ints value)
    {
        const int shift = static_cast<int>(byte % 4) * 8;
        m_words[byte / 4] = hn::Or(m_words[byte / 4], hn::ShiftLeftSame(value, shift));
        if (shift != 0) {
            const auto spill = hn::ShiftRightSame(hn::BitCast(hn::RebindToUnsigned<IntTag>(), value), 32 - shift);
            m_words[byte / 4 + 1] = hn::Or(m_words[byte / 4 + 1], hn::BitCast(IntTag(), spill));
        }
    }

    HWY_INLINE void putHalf(size_t byte, Floats value) { put(byte, halfBits(value)); }

    HWY_INLINE void putCode(const CodePlace& place, Ints code) { putFields(place, 0, code, 1); }

    /// `count` is a multiple of 4, and each code fits a byte.
    HWY_INLINE void putRun(const CodePlace& place, const Ints* codes, size_t count)
    {
        for (size_t at = 0; at < count; at += 4) {
            const Ints four = hn::Or(hn::Or(codes[at], hn::ShiftLeft<8>(codes[at + 1])),
                                     hn::Or(hn::ShiftLeft<16>(codes[at + 2]), hn::ShiftLeft<24>(codes[at + 3])));
            putFields(place, at, four, 0x01010101);
        }
    }

    /// 4-bit codes two to a byte, the first in the low bits. `count` is a multiple of 8.
    HWY_INLINE void putNibblePairs(const Ints* codes, size_t count)
    {
        for (size_t at = 0; at < count; at += 8) {
            Ints word = codes[at + 7];
            for (size_t back = 7; back-- > 0;)
                word = hn::Or(hn::ShiftLeft<4>(word), codes[at + back]);
            put(at / 2, word);
        }
    }

    HWY_INLINE void store(size_t lanes, uint8_t* out, size_t laneStride) const
    {
        const auto* words = reinterpret_cast<const uint8_t*>(m_words.data());
        const size_t blockBytes = m_blockBytes;
        for (size_t lane = 0; lane < lanes; ++lane, out += laneStride) {
            size_t byte = 0;
            for (; byte + 4 <= blockBytes; byte += 4)
                std::memcpy(out + byte, words + byte * kLanes + lane * 4, 4);
            const uint8_t* last = words + byte * kLanes + lane * 4;
            if ((blockBytes & 2) != 0)
                std::memcpy(out + byte, last, 2);
            if ((blockBytes & 1) != 0)
                out[blockBytes - 1] = last[blockBytes & 2];
        }
    }

private:
    HWY_INLINE void putFields(const CodePlace& place, size_t step, Ints codes, uint32_t eachByte)
    {
        const Ints lowMask = ints(static_cast<int32_t>(eachByte * ((1U << place.low.bits) - 1)));
        put(place.low.byte + step, hn::ShiftLeftSame(hn::And(codes, lowMask), place.low.shift));
        if (place.high.bits > 0) {
            const Ints highMask = ints(static_cast<int32_t>(eachByte * ((1U << place.high.bits) - 1)));
            const Ints high = hn::And(hn::ShiftRightSame(codes, place.low.bits), highMask);
            put(place.high.byte + step, hn::ShiftLeftSame(high, place.high.shift));
        }
    }

    std::array<Ints, kMostBlockBytes / 4 + 1> m_words;
    size_t m_blockBytes;
};

/// Loads consecutive blocks of `source`, wrapping at its end, one to a lane. Lanes past `lanes` repeat the last block.
HWY_INLINE void loadLanes(std::span<const float> source, size_t start, size_t count, size_t lanes, Floats* out)
{
    std::array<const float*, kLanes> rows;
    for (size_t lane = 0; lane < kLanes; ++lane) {
        rows[lane] = source.data() + start;
        if (lane + 1 < lanes)
            start = start + count == source.size() ? 0 : start + count;
    }
    for (size_t column = 0; column < count; column += 4)
        loadFourColumns(rows.data(), column, out + column);
}

template <class Scheme>
void encodeBlock(const LaneBlocks blocks, LanePacker& out)
{
    Scheme scheme;
    scheme.prepare(blocks);
    std::array<Ints, kMostBlockWeights> codes;
    const size_t size = Scheme::groupWeights(blocks.count);
    size_t group = 0;
    do {
        const auto rounder = scheme.chooseScale(blocks, group);
        if constexpr (RoundsRuns<Scheme>) {
            for (size_t at = group * size; at < (group + 1) * size; at += Scheme::kRunWeights)
                rounder.round({&blocks.values[at], &blocks.weights[at], &codes[at], nullptr});
        } else {
            for (size_t at = group * size; at < (group + 1) * size; ++at)
                codes[at] = rounder.code(blocks.values[at]);
        }
    } while (++group * size < blocks.count);
    scheme.pack({codes.data(), blocks.count}, out);
}

inline HWY_NOINLINE void encodeEachBlock(const EncodeBatch& batch, void (*encoder)(LaneBlocks, LanePacker&))
{
    std::array<Floats, kMostBlockWeights> values;
    std::array<Floats, kMostBlockWeights> weights;
    const LaneBlocks blocks{values.data(), weights.data(), batch.block.weights, !batch.importance.empty(),
                            batch.tensorScale};
    LanePacker packer(batch.block.bytes);
    for (size_t first = 0; first < batch.blocks; first += kLanes) {
        const size_t lanes = std::min(kLanes, batch.blocks - first);
        const size_t start = first * blocks.count;
        loadLanes({batch.values, batch.blocks * blocks.count}, start, blocks.count, lanes, blocks.values);
        if (blocks.hasImportance)
            loadLanes(batch.importance, start % batch.importance.size(), blocks.count, lanes, blocks.weights);
        packer.clear();
        encoder(blocks, packer);
        packer.store(lanes, batch.out + first * batch.block.bytes, batch.block.bytes);
    }
}

} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
