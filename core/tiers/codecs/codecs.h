#pragma once

#include "tiers/codec.h"

/// Every codec, by the file that holds it. Each file opens with its byte layouts.
namespace tierscope::codecs {

// floats.cpp
CodecPtr f64();
CodecPtr f32();
CodecPtr f16();
CodecPtr bf16();
/// 32-bit floats that were decoded from a quantised form, so that no file holds them as they are.
CodecPtr decodedF32();
/// The same bytes, with each decoded value rounded to fp16 as a graph that computes in fp16 rounds it.
CodecPtr narrowedToF16(CodecPtr codec);
CodecPtr narrowedToBf16(CodecPtr codec);

// fp8.cpp
CodecPtr f8E4M3();

// small_blocks.cpp
CodecPtr q8Type0();
CodecPtr q5Type0();
CodecPtr q4Type0();
CodecPtr q2Type0();
CodecPtr q5Type1();
CodecPtr q4Type1();

// k_affine.cpp
CodecPtr q5K();
CodecPtr q4K();
CodecPtr q2K();

// k_symmetric.cpp
CodecPtr q6K();
CodecPtr q3K();

// nonlinear.cpp
CodecPtr iq4Nl();
CodecPtr iq4Xs();

// grid_blocks.cpp
CodecPtr iq3S();
CodecPtr iq3Xxs();
CodecPtr iq2S();
CodecPtr iq2Xs();
CodecPtr iq2Xxs();
CodecPtr iq1M();
CodecPtr iq1S();

// fp4.cpp
CodecPtr mxfp4();
CodecPtr nvfp4Blocks();
CodecPtr nvfp4Planes();

// trits.cpp
CodecPtr tq2();
CodecPtr tq1();
CodecPtr q1();
CodecPtr ternaryBlocks();

// packed_ternary.cpp
CodecPtr ternaryPlanes();

// nbits.cpp
CodecPtr q4Planes(size_t blockSize);
CodecPtr q4ZeroPointPlanes(size_t blockSize);

// per_channel.cpp
CodecPtr q8PerChannel();
/// The same layout, for kernels that add two products with bytes in 16 bits, as those for AVX2 do. No two neighbours'
/// codes, or else no two at all, sum to more than 128.
/// No row's scale is below 2 to the power of `leastExponent`.
const CodecPtr& q8ForIntegerKernels(bool pairsNeighbours, int leastExponent);
inline constexpr int kLeastScaleExponent = -126;

} // namespace tierscope::codecs
