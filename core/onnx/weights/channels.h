#pragma once

#include "onnx/weights/value_flow.h"

namespace tierscope::onnx {

/// How a weight's output channels lie in the file: as [groups, inputs, outputs, taps], summed along inputs and taps.
/// A product's batch counts as groups, and a convolution's kernel as taps.
struct Channels {
    uint64_t groups = 1;
    uint64_t inputs = 1;
    uint64_t outputs = 1;
    uint64_t taps = 1;

    /// A row for each channel.
    Extents2D extents() const { return {groups * outputs, inputs * taps}; }
    /// Each channel's values lie together.
    bool areRows() const { return inputs == 1 || outputs == 1; }
};

/// Follows a constant of this shape to the first layer that takes it as its weight, through the nodes that turn,
/// reshape or scale it. Nothing if it comes to none.
std::optional<Channels> traceChannels(const Skeleton& skeleton, const ValueFlow::Value& weight, const Shape& shape);

} // namespace tierscope::onnx
