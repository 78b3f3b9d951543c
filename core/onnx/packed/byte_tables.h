#pragma once

#include "onnx/file/proto.h"

namespace tierscope::onnx {

/// The values that each byte of a packed tensor stands for, as a constant to Gather from.
struct ByteTable {
    std::string name;
    Shape shape;
    std::vector<float> values;
};

struct ByteTables {
    /// Two codes, each less 8, the first in the low bits.
    ByteTable nibbles;
    ByteTable trits;
    ByteTable e2m1;
    ByteTable e4m3;
    /// The two code books of bitsandbytes, with the first code in the high bits.
    ByteTable bnbFp4;
    ByteTable nf4;
};

const ByteTables& byteTables();

} // namespace tierscope::onnx
