#pragma once

#include <cstdint>
#include <string_view>

namespace tierscope {

/// XXH3, which is the same on every machine. Not for secrets.
uint64_t hashBytes(const void* bytes, size_t count, uint64_t seed = 0);

inline uint64_t hashText(std::string_view text, uint64_t seed = 0)
{
    return hashBytes(text.data(), text.size(), seed);
}

} // namespace tierscope
