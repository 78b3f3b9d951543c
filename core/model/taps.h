#pragma once

#include "model/layout.h"

namespace tierscope {

/// An output that was added to a graph, to show what some tensors are multiplied with. It is a flat list of floats: for
/// each time that the layer ran, the rank of its input, the sizes, and the values.
struct Tap {
    /// How a convolution cuts its input into rows.
    struct Window {
        std::vector<int64_t> kernel;
        /// These may be empty, as in ONNX.
        std::vector<int64_t> strides;
        std::vector<int64_t> dilations;
        std::vector<int64_t> pads;
        std::string autoPad;

        bool operator==(const Window&) const = default;
    };

    std::string output;
    std::vector<size_t> tensors;
    std::optional<Window> window;
};

/// Another such output: for each time that a graph or body ran, the lowest and the highest of each of its values.
struct Gauge {
    std::string output;
    /// Their keys in ValueRanges.
    std::vector<std::string> values;
};

/// A copy of one of a model's graphs, with taps.
struct TappedModel {
    /// The file to load comes first.
    std::vector<FileLayout> files;
    std::vector<Tap> taps;
    std::vector<Gauge> gauges;
};

} // namespace tierscope
