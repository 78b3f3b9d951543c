#pragma once

#include "onnx/proto.h"

namespace tierscope::onnx {

/// Our own table: libonnx's stops short of the 8-bit floats and the sub-byte types.
std::string elementTypeName(int type);

/// The bytes that the tensor's shape and type call for, where both make sense.
std::optional<uint64_t> impliedSize(const TensorProto& tensor);

} // namespace tierscope::onnx
