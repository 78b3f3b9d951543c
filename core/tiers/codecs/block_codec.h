#pragma once

#include "tiers/codec.h"

namespace tierscope {

struct BlockSize {
    size_t weights = 1;
    size_t bytes = 0;
};

struct EncodeBatch {
    BlockSize block;
    size_t blocks = 0;
    const float* values = nullptr;
    std::span<const float> importance;
    float tensorScale = 1;
    uint8_t* out = nullptr;
    /// With it, the blocks are those of whole rows.
    const Feedback* feedback = nullptr;
};

struct DecodeBatch {
    BlockSize block;
    size_t blocks = 0;
    const uint8_t* in = nullptr;
    float tensorScale = 1;
    float* out = nullptr;
};

/// A format of self-contained blocks.
struct BlockFormat {
    Codec::Traits traits;
    BlockSize block;
    void (*encode)(const EncodeBatch&) = nullptr;
    void (*decode)(const DecodeBatch&) = nullptr;
    float (*tensorScale)(const Statistics&) = nullptr;
};

/// Blocks one after another in a single plane, as GGUF has them. A row is a whole number of blocks.
CodecPtr makeBlockCodec(BlockFormat format);

/// Blocks split into planes, as ONNX has them: `codeBytes` of codes, then `scaleBytes` of scale, and any byte left
/// is a 4-bit zero point. Each row is padded to whole blocks, and its zero points to whole bytes.
CodecPtr makePlanarCodec(BlockFormat format, size_t codeBytes, size_t scaleBytes);

} // namespace tierscope
