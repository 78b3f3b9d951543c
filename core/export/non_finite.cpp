#include "export/non_finite.h"

#include "base/bytes.h"

#include <cmath>

namespace tierscope {

NonFiniteFinder::NonFiniteFinder(const Codec& codec)
{
    // Infinity is every exponent bit and no other.
    std::array<float, sizeof m_exponents> infinities;
    infinities.fill(INFINITY);
    codec.encode(infinities.data(), {1, sizeof m_exponents / codec.rowBytes(1)[0]}, {},
                 {reinterpret_cast<uint8_t*>(&m_exponents)});
}

bool NonFiniteFinder::findsAny(std::span<const uint8_t> bytes) const
{
    // Adding one to an exponent carries into the sign's place only if all its bits are set.
    const uint64_t ones = m_exponents & ~(m_exponents << 1);
    const uint64_t signs = m_exponents << 1 & ~m_exponents;
    const size_t words = bytes.size() / sizeof(uint64_t);
    uint64_t rest = 0;
    std::ranges::copy(bytes.subspan(words * sizeof rest), reinterpret_cast<uint8_t*>(&rest));
    uint64_t sums = (rest & m_exponents) + ones;
    for (size_t word = 0; word < words; ++word)
        sums |= (loadValue<uint64_t>(bytes.data() + word * sizeof(uint64_t)) & m_exponents) + ones;
    return (sums & signs) != 0;
}

} // namespace tierscope
