#pragma once

#include "model/layout.h"
#include "onnx/file/proto.h"

namespace tierscope::onnx {

/// A tensor's bytes, kept out of the protobuf message.
struct Payload {
    Segment data;
    /// Packed float_data and double_data are the same bytes as raw_data, and are written back as they came.
    int field = TensorProto::kRawDataFieldNumber;
};

/// A model without its large payloads. Protobuf cannot stream, so each such tensor holds a payload's index instead,
/// in a field number that ONNX does not use.
struct Skeleton {
    /// Smaller payloads stay in the message.
    static constexpr uint64_t kLeastPayloadBytes = 1024;

    ModelProto model;
    std::vector<Payload> payloads;
    /// Each function's nodes, moved into a graph so that they are read and edited as any other.
    std::vector<GraphProto> functionBodies;

    /// The graphs that no node holds: the model's, and then the functions'.
    size_t rootCount() const { return 1 + functionBodies.size(); }
    const GraphProto& root(size_t number) const;
    GraphProto& root(size_t number);
    int64_t opsetOf(size_t root) const;
    /// Moves the nodes back. A function has no initializers, so any that it gained become Constant nodes.
    void closeFunctions();

    const Payload* payloadOf(const TensorProto& tensor) const;
    /// The tensor's values as raw_data would hold them, wherever they are. Not for strings.
    Extent bytesOf(const TensorProto& tensor) const;
    void attach(TensorProto& tensor, Payload payload);
    static void detach(TensorProto& tensor);

    /// Reads everything but the large payloads, and sorts the nodes. External data is left as the file describes it.
    static Skeleton read(const InputFilePtr& file);
    /// The serialised model with the payloads back in place. Its functions must be closed.
    FileLayout layOut(const std::filesystem::path& path) const;
};

} // namespace tierscope::onnx
