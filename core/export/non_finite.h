#pragma once

#include "tiers/codec.h"

namespace tierscope {

/// Finds NaN and infinity among stored floats without decoding them, which is quick enough to do during a copy.
class NonFiniteFinder {
public:
    /// The codec must be a float one.
    explicit NonFiniteFinder(const Codec& codec);

    /// The bytes must be whole floats.
    bool findsAny(std::span<const uint8_t> bytes) const;

private:
    /// The exponent bits of each float in eight bytes.
    uint64_t m_exponents = 0;
};

} // namespace tierscope
