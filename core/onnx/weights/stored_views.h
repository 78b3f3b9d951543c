#pragma once

#include "model/tensor.h"
#include "onnx/weights/channels.h"

/// Plain floats as they would be in another order or width. These views compute their bytes as they are read.
namespace tierscope::onnx {

/// Reads values in the order that the bytes have, whichever way the rows run.
void readStoredValues(const Storage& storage, uint64_t first, size_t count, float* out,
                      Access access = Access::Sampled);

/// The same values, channel after channel.
Storage inChannelOrder(const Storage& storage, const Channels& channels);

/// The same values in the same order, as this float codec writes them.
Extent asFloats(const Storage& storage, const CodecPtr& codec);

} // namespace tierscope::onnx
