#include "onnx/file/wire.h"

#include "onnx/file/skeleton.h"

#include <fmt/format.h>

namespace tierscope::onnx {
namespace {

[[noreturn]] void failAsDamaged(const Cursor& cursor)
{
    cursor.fail(fmt::format("this is not an ONNX model, or it is damaged near byte {}", cursor.position()));
}

uint64_t readVarint(Cursor& cursor)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        const auto byte = cursor.read<uint8_t>();
        value |= uint64_t{byte & 0x7FU} << shift;
        if (byte < 0x80)
            return value;
    }
    failAsDamaged(cursor);
}

} // namespace

std::optional<Message> messageIn(Message parent, uint64_t field)
{
    using enum Message;
    constexpr size_t fields = 26;
    static constexpr auto children = [] {
        std::array<std::array<std::optional<Message>, fields>, static_cast<size_t>(Shape) + 1> all{};
        const auto holds = [&](Message outer, Message inner, std::initializer_list<size_t> numbers) {
            for (const size_t number : numbers)
                all[static_cast<size_t>(outer)][number] = std::optional(inner);
        };
        holds(Model, Graph, {7});
        holds(Model, Training, {20});
        holds(Model, Function, {25});
        holds(Training, Graph, {1, 2});
        holds(Function, Node, {7});
        holds(Graph, Node, {1});
        holds(Graph, Tensor, {5});
        holds(Graph, ValueInfo, {11, 12, 13});
        holds(Graph, Annotation, {14});
        holds(Graph, Sparse, {15});
        holds(Node, Attribute, {5});
        holds(Attribute, Tensor, {5, 10});
        holds(Attribute, Graph, {6, 11});
        holds(Attribute, Type, {14, 15});
        holds(Attribute, Sparse, {22, 23});
        holds(Sparse, Tensor, {1, 2});
        holds(ValueInfo, Type, {2});
        holds(Type, TensorType, {1, 8});
        holds(Type, ElementOf, {4, 9});
        holds(Type, MapOf, {5});
        holds(ElementOf, Type, {1});
        holds(MapOf, Type, {2});
        holds(TensorType, Shape, {2});
        return all;
    }();
    return field < fields ? children[static_cast<size_t>(parent)][field] : std::nullopt;
}

std::optional<Message> weightHolderIn(Message parent, uint64_t field)
{
    const auto inner = messageIn(parent, field);
    return inner && *inner <= Message::Tensor ? inner : std::nullopt;
}

bool isPayload(Message message, uint64_t field, uint64_t size)
{
    return message == Message::Tensor && size >= Skeleton::kLeastPayloadBytes
        && (field == TensorProto::kRawDataFieldNumber || field == TensorProto::kFloatDataFieldNumber
            || field == TensorProto::kDoubleDataFieldNumber);
}

WireField readField(Cursor& cursor, uint64_t end)
{
    const uint64_t key = readVarint(cursor);
    WireField field{key >> 3, static_cast<WireType>(key & 7)};
    // Protobuf keeps the numbers from 19,000 to 19,999 for itself.
    if (field.number == 0 || field.number / 1000 == 19 || field.number >= kPayloadIndexField)
        failAsDamaged(cursor);
    if (field.type == WireType::Varint || field.type == WireType::Bytes)
        field.value = readVarint(cursor);
    else if (field.type == WireType::Fixed32 || field.type == WireType::Fixed64)
        field.value = field.type == WireType::Fixed32 ? 4 : 8;
    else
        failAsDamaged(cursor);
    const uint64_t following = field.type == WireType::Varint ? 0 : field.value;
    if (cursor.position() > end || following > end - cursor.position()) {
        cursor.require(following);
        failAsDamaged(cursor);
    }
    return field;
}

} // namespace tierscope::onnx
