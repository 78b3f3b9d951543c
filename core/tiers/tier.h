#pragma once

#include "tiers/codec.h"

#include <vector>

namespace tierscope {

inline constexpr std::array<size_t, 5> kBlockSizes{16, 32, 64, 128, 256};
inline constexpr size_t kDefaultBlockSize = 32;

/// One way in which a format stores a tensor: a row of its table. Tiers are compared by address.
struct Tier {
    enum class Kind : uint8_t {
        /// A fit uses these unless it is told otherwise, and no others.
        Mainstream,
        /// For hardware that computes in it, or models that were trained for it.
        Niche,
        /// Ruins a model that was not trained for it.
        Drastic
    };

    /// When a table with room for only some tiers has it.
    enum class Shown : uint8_t { Always, OnRequest };

    /// In the order of kBlockSizes.
    using Codecs = std::array<CodecPtr, kBlockSizes.size()>;

    std::string_view name;
    Kind kind;
    Shown shown;
    std::string_view sentence;
    Codecs codecs;
    /// The format's number for a tensor of this tier, and for a file that is mostly of it, where it has such numbers.
    uint32_t typeId = 0;
    uint32_t fileTypeId = 0;
    /// The same arithmetic for rows of any length, so that its error can be shown where it cannot be stored.
    CodecPtr anyRowCodec;
    bool showsSparsity = false;

    bool isGrid() const { return codec()->traits().isGrid; }
    const CodecPtr& codec(size_t blockSize = kDefaultBlockSize) const;
    /// Bits per weight on long rows, where per-row and per-tensor scales count for little.
    double nominalBits(size_t blockSize = kDefaultBlockSize) const;
};

using Tiers = std::vector<const Tier*>;

/// A kind of file that can be written, with its tiers. Formats are compared by address.
class Format {
public:
    Format(std::string_view name, std::string_view (*pace)(const Tier&), std::vector<Tier> table);
    Format(const Format&) = delete;
    Format& operator=(const Format&) = delete;

    std::string_view name() const { return m_name; }
    /// The name as JSON has it.
    std::string key() const;
    /// From the most bits to the fewest.
    const Tiers& tiers() const { return m_tiers; }
    size_t indexOf(const Tier& tier) const { return static_cast<size_t>(&tier - m_table.data()); }

    /// How a model at this tier runs beside a 32-bit ONNX or a 16-bit GGUF original: its speed, and then its memory.
    std::string_view paceOf(const Tier& tier) const { return m_pace(tier); }

    /// Ignores letter case. Null if there is no such tier.
    const Tier* findTier(std::string_view name) const;
    /// As findTier(), but an unknown name is an error that lists the known ones.
    const Tier& tierNamed(std::string_view name) const;
    /// The first tier that is stored as this type, or null.
    const Tier* tierOfType(uint32_t typeId) const;

private:
    std::string_view m_name;
    std::string_view (*m_pace)(const Tier&);
    std::vector<Tier> m_table;
    Tiers m_tiers;
};

// table.cpp
const Format& ggufFormat();
const Format& onnxFormat();
std::array<const Format*, 2> allFormats();

} // namespace tierscope
