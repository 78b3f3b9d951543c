#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tierscope {

uint64_t hashBytes(const void* bytes, size_t count, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, count, seed);
}

} // namespace tierscope
