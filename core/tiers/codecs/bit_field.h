#pragma once

#include <cstddef>

namespace tierscope {

/// `bits` bits, starting `shift` bits into the byte at this offset in a block.
struct BitField {
    size_t byte = 0;
    int shift = 0;
    int bits = 0;
};

/// Where a code lies: its low bits, and any high bits. The next codes of a run lie in the following bytes.
/// A format states its places once, for its encoder and its decoder.
struct CodePlace {
    BitField low;
    BitField high;
};

} // namespace tierscope
