#pragma once

#include "onnx/file/proto.h"
#include "tiers/codec.h"

namespace tierscope::onnx {

/// The types that are newer than libonnx.
enum NewerType : uint8_t { kE4M3 = 17, kE4M3Fnuz, kE5M2, kE5M2Fnuz, kUint4, kInt4, kE2M1, kE8M0, kUint2, kInt2 };

/// Our own table: libonnx's stops short of the 8-bit floats and the sub-byte types.
std::string elementTypeName(int type);

/// Zero for strings and unknown types.
uint64_t elementBits(int type);

/// Null unless the type is fp64, fp32, fp16 or bf16.
CodecPtr floatCodecOf(int type);

/// The bytes that the tensor's shape and type call for, where both make sense.
std::optional<uint64_t> impliedSize(const TensorProto& tensor);

} // namespace tierscope::onnx
