#pragma once

#include "model/layout.h"
#include "onnx/proto.h"

namespace tierscope::onnx {

/// A tensor's bytes, kept out of the protobuf message.
struct Payload {
    Segment data;
    /// Packed float_data is the same bytes as raw_data, and is written back as it came.
    int field = TensorProto::kRawDataFieldNumber;
};

/// A model without its large payloads. Protobuf cannot stream, so each such tensor holds a payload's index instead,
/// in a field number that ONNX does not use.
struct Skeleton {
    /// Smaller payloads stay in the message.
    static constexpr uint64_t kLeastPayloadBytes = 1024;

    ModelProto model;
    std::vector<Payload> payloads;

    const Payload* payloadOf(const TensorProto& tensor) const;
    void attach(TensorProto& tensor, Payload payload);
    static void detach(TensorProto& tensor);

    /// Reads everything but the large payloads. External data is left as the file describes it.
    static Skeleton read(const InputFilePtr& file);
    /// The serialised model with the payloads back in place.
    FileLayout layOut(const std::filesystem::path& path) const;
};

} // namespace tierscope::onnx
