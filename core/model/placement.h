#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tierscope {

inline constexpr uint64_t kUsualContext = 4096;
inline constexpr uint64_t kLongestContext = 1 << 24;
/// More than any model has.
inline constexpr int kAllLayers = 10'000;
/// A CUDA or Vulkan context takes a few hundred megabytes that llama.cpp does not count.
inline constexpr uint64_t kUsualHeadroom = 512 << 20;

/// The types that GPUs have attention kernels for by default.
enum class CacheType : uint8_t { Half, EightBit, FourBit };
inline constexpr std::array<std::string_view, 3> kCacheTypeNames{"f16", "q8_0", "q4_0"};

/// How a model is to be loaded onto a GPU. It changes no byte of the files.
struct Placement {
    uint64_t contextTokens = kUsualContext;
    CacheType cacheType = CacheType::Half;
    /// The experts of this many layers, from the first, stay on the host.
    int cpuExperts = 0;
    /// What is left free for the driver and the display.
    uint64_t headroom = 0;
    /// Whether a fit to a memory budget decides those two.
    bool fitSetsExperts = true;
    bool fitSetsHeadroom = true;

    bool operator==(const Placement&) const = default;

    /// Without what a fit decided.
    Placement asAsked() const
    {
        Placement asked = *this;
        asked.cpuExperts = fitSetsExperts ? 0 : cpuExperts;
        asked.headroom = fitSetsHeadroom ? 0 : headroom;
        return asked;
    }

    std::string_view cacheTypeName() const { return kCacheTypeNames.at(static_cast<size_t>(cacheType)); }
};

/// VRAM, or the machine's own.
enum class Side : uint8_t { Device, Host };

} // namespace tierscope
