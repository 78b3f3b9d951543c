#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tierscope {

inline constexpr uint64_t kUsualContext = 4096;
inline constexpr uint64_t kLongestContext = 1 << 24;

/// The types that GPUs have attention kernels for by default.
enum class CacheType : uint8_t { Half, EightBit, FourBit };
inline constexpr std::array<std::string_view, 3> kCacheTypeNames{"f16", "q8_0", "q4_0"};

/// How a model is to be loaded onto a GPU. It changes no byte of the files.
struct Placement {
    uint64_t contextTokens = kUsualContext;
    CacheType cacheType = CacheType::Half;
    bool expertsOnCpu = false;

    bool operator==(const Placement&) const = default;

    std::string_view cacheTypeName() const { return kCacheTypeNames.at(static_cast<size_t>(cacheType)); }
};

/// VRAM, or the machine's own.
enum class Side : uint8_t { Device, Host };

} // namespace tierscope
