#include "onnx/skeleton.h"

#include "base/cursor.h"

#include <fmt/format.h>
#include <protozero/buffer_string.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/varint.hpp>

namespace tierscope::onnx {
namespace {

using protozero::pbf_wire_type;

constexpr int kPayloadIndexField = 536'870'000;
constexpr int kMostMessageDepth = 90;
constexpr uint64_t kMostSkeletonBytes = INT32_MAX;

/// The messages that can lead to a tensor.
enum class Message : uint8_t { Model, Function, Graph, Node, Attribute, Sparse, Tensor };

std::optional<Message> messageIn(Message parent, uint64_t field)
{
    using enum Message;
    struct Edge {
        Message parent;
        uint64_t field;
        Message child;
    };
    static constexpr std::array<Edge, 14> edges{{{Model, 7, Graph},
                                                 {Model, 25, Function},
                                                 {Function, 7, Node},
                                                 {Graph, 1, Node},
                                                 {Graph, 5, Tensor},
                                                 {Graph, 15, Sparse},
                                                 {Node, 5, Attribute},
                                                 {Attribute, 5, Tensor},
                                                 {Attribute, 6, Graph},
                                                 {Attribute, 10, Tensor},
                                                 {Attribute, 11, Graph},
                                                 {Attribute, 22, Sparse},
                                                 {Sparse, 1, Tensor},
                                                 {Sparse, 2, Tensor}}};
    for (const Edge& edge : edges) {
        if (edge.parent == parent && edge.field == field)
            return edge.child;
    }
    return std::nullopt;
}

std::string fieldStart(uint64_t field, pbf_wire_type type, uint64_t value)
{
    std::string bytes;
    protozero::add_varint_to_buffer(&bytes, field << 3 | static_cast<uint64_t>(type));
    protozero::add_varint_to_buffer(&bytes, value);
    return bytes;
}

/// Copies a file's messages, passing over the large payloads.
class Stripper {
public:
    Stripper(const InputFilePtr& file, std::vector<Payload>& payloads)
        : m_cursor(file)
        , m_payloads(payloads)
    {
    }

    std::string strip(Message message, uint64_t end, int depth)
    {
        if (depth > kMostMessageDepth)
            m_cursor.fail(fmt::format("its graphs are nested more than {} deep", kMostMessageDepth / 3));
        std::string bytes;
        bool hasPayload = false;
        while (m_cursor.position() < end) {
            const uint64_t key = readVarint();
            const uint64_t field = key >> 3;
            const auto type = static_cast<pbf_wire_type>(key & 7);
            if (field == 0 || field >= kPayloadIndexField)
                failAsDamaged();
            if (type == pbf_wire_type::varint) {
                bytes += fieldStart(field, type, readVarint());
            } else if (type == pbf_wire_type::fixed32 || type == pbf_wire_type::fixed64) {
                protozero::add_varint_to_buffer(&bytes, key);
                bytes += m_cursor.readString(type == pbf_wire_type::fixed32 ? 4 : 8);
            } else if (type == pbf_wire_type::length_delimited) {
                const uint64_t size = readLength(end);
                if (message == Message::Tensor && isPayload(field, size))
                    bytes += skipPayload(field, size, std::exchange(hasPayload, true));
                else
                    bytes += copyField(field, size, messageIn(message, field), depth);
            } else {
                failAsDamaged();
            }
        }
        if (m_cursor.position() != end)
            failAsDamaged();
        return bytes;
    }

    [[noreturn]] void failAsDamaged() const
    {
        m_cursor.fail(fmt::format("this is not an ONNX model, or it is damaged near byte {}", m_cursor.position()));
    }

private:
    static bool isPayload(uint64_t field, uint64_t size)
    {
        return size >= Skeleton::kLeastPayloadBytes
            && (field == TensorProto::kRawDataFieldNumber || field == TensorProto::kFloatDataFieldNumber);
    }

    uint64_t readVarint()
    {
        uint64_t value = 0;
        for (int shift = 0; shift < 64; shift += 7) {
            const auto byte = m_cursor.read<uint8_t>();
            value |= uint64_t{byte & 0x7FU} << shift;
            if (byte < 0x80)
                return value;
        }
        failAsDamaged();
    }

    uint64_t readLength(uint64_t end)
    {
        const uint64_t size = readVarint();
        m_cursor.require(size);
        if (m_cursor.position() + size > end)
            failAsDamaged();
        return size;
    }

    std::string skipPayload(uint64_t field, uint64_t size, bool isSecond)
    {
        if (isSecond)
            m_cursor.fail(
                fmt::format("the tensor near byte {} has its values in more than one field", m_cursor.position()));
        m_payloads.push_back({Extent{m_cursor.file(), m_cursor.position(), size}, static_cast<int>(field)});
        m_cursor.skip(size);
        return fieldStart(kPayloadIndexField, pbf_wire_type::varint, m_payloads.size() - 1);
    }

    std::string copyField(uint64_t field, uint64_t size, std::optional<Message> inner, int depth)
    {
        m_copied += inner ? 0 : size;
        if (m_copied > kMostSkeletonBytes)
            m_cursor.fail("its graph is larger than the 2 GiB that protobuf can hold");
        const std::string content =
            inner ? strip(*inner, m_cursor.position() + size, depth + 1) : m_cursor.readString(size);
        return fieldStart(field, pbf_wire_type::length_delimited, content.size()) + content;
    }

    Cursor m_cursor;
    std::vector<Payload>& m_payloads;
    uint64_t m_copied = 0;
};

/// The reverse of Stripper. A length is known only after its content, so it is filled into a slot left for it.
uint64_t weave(protozero::data_view bytes, Message message, const std::vector<Payload>& payloads,
               std::vector<Segment>& out)
{
    uint64_t total = 0;
    const char* copiedTo = bytes.data();
    const auto emit = [&](Segment segment) {
        total += sizeOf(segment);
        out.push_back(std::move(segment));
    };
    for (protozero::pbf_reader reader(bytes); reader;) {
        const char* start = reader.data().data();
        reader.next();
        const uint32_t field = reader.tag();
        const auto inner =
            reader.wire_type() == pbf_wire_type::length_delimited ? messageIn(message, field) : std::nullopt;
        if (field == kPayloadIndexField) {
            const Payload& payload = payloads.at(reader.get_uint64());
            emit(std::string(copiedTo, start)
                 + fieldStart(static_cast<uint64_t>(payload.field), pbf_wire_type::length_delimited,
                              sizeOf(payload.data)));
            emit(payload.data);
        } else if (inner) {
            const size_t slot = out.size();
            out.emplace_back();
            const uint64_t size = weave(reader.get_view(), *inner, payloads, out);
            if (out.size() == slot + 2) {
                // It holds no payload, so it is unchanged and goes out with its neighbours.
                out.resize(slot);
                continue;
            }
            out[slot] = std::string(copiedTo, start) + fieldStart(field, pbf_wire_type::length_delimited, size);
            total += sizeOf(out[slot]) + size;
        } else {
            reader.skip();
            continue;
        }
        copiedTo = reader.data().data();
    }
    emit(std::string(copiedTo, bytes.data() + bytes.size()));
    return total;
}

} // namespace

const Payload* Skeleton::payloadOf(const TensorProto& tensor) const
{
    const auto& unknown = tensor.unknown_fields();
    for (int index = 0; index < unknown.field_count(); ++index) {
        if (unknown.field(index).number() == kPayloadIndexField)
            return &payloads.at(unknown.field(index).varint());
    }
    return nullptr;
}

void Skeleton::attach(TensorProto& tensor, Payload payload)
{
    detach(tensor);
    tensor.mutable_unknown_fields()->AddVarint(kPayloadIndexField, payloads.size());
    payloads.push_back(std::move(payload));
}

void Skeleton::detach(TensorProto& tensor)
{
    tensor.mutable_unknown_fields()->DeleteByNumber(kPayloadIndexField);
}

Skeleton Skeleton::read(const InputFilePtr& file)
{
    Skeleton skeleton;
    Stripper stripper(file, skeleton.payloads);
    if (!skeleton.model.ParseFromString(stripper.strip(Message::Model, file->size(), 0)))
        failOn(file->path(), "this is not an ONNX model, or its graph is damaged");
    if (!skeleton.model.has_graph())
        failOn(file->path(), "this is not an ONNX model, or it is truncated: it has no graph");
    if (skeleton.model.ir_version() >= 3 && skeleton.model.opset_import().empty())
        failOn(file->path(), "the file is truncated or damaged: it names no operator set");
    return skeleton;
}

FileLayout Skeleton::layOut(const std::filesystem::path& path) const
{
    const std::string bytes = model.SerializeAsString();
    std::vector<Segment> segments;
    weave(bytes, Message::Model, payloads, segments);
    FileLayout file(path);
    for (Segment& segment : segments)
        file.append(std::move(segment));
    return file;
}

} // namespace tierscope::onnx
