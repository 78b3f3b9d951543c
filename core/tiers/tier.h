#pragma once

#include "tiers/codec.h"

#include <vector>

namespace tierscope {

/// The sets of tiers that formats draw on.
enum class TierFamily : uint8_t { Gguf, Onnx };

std::string_view familyName(TierFamily family);

inline constexpr std::array<size_t, 5> kBlockSizes{16, 32, 64, 128, 256};
inline constexpr size_t kDefaultBlockSize = 32;

/// A row of the one tier table. Tiers are compared by address.
struct Tier {
    enum class Use : uint8_t {
        Common,
        Rare,
        /// Ruins a model that was not trained for it.
        Drastic,
        /// Encoded by libggml-base, slowly.
        Grid
    };

    std::string_view name;
    Use use;
    std::string_view sentence;
    /// The GGUF type that stores it, or -1.
    int ggmlType = -1;
    /// Null in a family that lacks the tier.
    CodecPtr gguf;
    /// By block size, in the order of kBlockSizes.
    std::array<CodecPtr, kBlockSizes.size()> onnx;

    bool showsSparsity() const { return name == "ternary"; }
    /// Whether a table with room for only some tiers starts with this one.
    bool isShownFirst(TierFamily family) const;

    const CodecPtr& codec(TierFamily family, size_t blockSize = kDefaultBlockSize) const;
    /// Bits per weight on long rows, where per-row and per-tensor scales count for little.
    double nominalBits(TierFamily family, size_t blockSize = kDefaultBlockSize) const;
};

using Tiers = std::vector<const Tier*>;

/// The family's tiers, from the most bits to the fewest.
const Tiers& tiersOf(TierFamily family);

/// Ignores letter case. Null if the family has no such tier.
const Tier* findTier(TierFamily family, std::string_view name);
/// As findTier(), but an unknown name is an error that lists the known ones.
const Tier& tierNamed(TierFamily family, std::string_view name);

/// The tier whose blocks a GGUF type holds, or null.
const Tier* tierOfGgmlType(uint32_t type);

} // namespace tierscope
