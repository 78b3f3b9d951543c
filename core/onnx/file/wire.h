#pragma once

#include "base/cursor.h"

#include <optional>

/// Protobuf's wire format, as far as an ONNX file must be walked without parsing it.
namespace tierscope::onnx {

/// A field number that ONNX does not use.
inline constexpr int kPayloadIndexField = 536'870'000;

enum class WireType : uint8_t { Varint = 0, Fixed64 = 1, Bytes = 2, Fixed32 = 5 };

enum class Message : uint8_t {
    Model,
    Function,
    Graph,
    Node,
    Attribute,
    Sparse,
    Tensor,
    // Those from here on lead to no weight.
    Training,
    Annotation,
    ValueInfo,
    Type,
    TensorType,
    ElementOf,
    MapOf,
    Shape
};

/// The message in this field, if it is one that can hold further messages.
std::optional<Message> messageIn(Message parent, uint64_t field);

/// As messageIn(), for the messages on the way to a weight.
std::optional<Message> weightHolderIn(Message parent, uint64_t field);

/// Whether this field is a tensor's values, and large enough to be left in the file.
bool isPayload(Message message, uint64_t field, uint64_t size);

struct WireField {
    uint64_t number = 0;
    WireType type = WireType::Varint;
    /// A varint's value, and otherwise the count of the bytes that follow.
    uint64_t value = 0;
};

/// Reads the start of a field of the message that stops at `end`.
WireField readField(Cursor& cursor, uint64_t end);

} // namespace tierscope::onnx
