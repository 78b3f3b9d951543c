#include "onnx/file/skeleton.h"

#include "base/bytes.h"
#include "onnx/file/element_types.h"
#include "onnx/file/file_limits.h"
#include "onnx/file/node_order.h"
#include "onnx/file/wire.h"

#include <fmt/format.h>
#include <protozero/buffer_string.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/varint.hpp>

namespace tierscope::onnx {
namespace {

using protozero::pbf_wire_type;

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

    std::string strip(Message message, uint64_t end)
    {
        std::string bytes;
        bool hasPayload = false;
        while (m_cursor.position() < end) {
            const auto [field, type, value] = readField(m_cursor, end);
            if (type == WireType::Varint) {
                bytes += fieldStart(field, pbf_wire_type::varint, value);
            } else if (type != WireType::Bytes) {
                protozero::add_varint_to_buffer(&bytes, field << 3 | static_cast<uint64_t>(type));
                bytes += m_cursor.readString(value);
            } else if (isPayload(message, field, value)) {
                bytes += skipPayload(field, value, std::exchange(hasPayload, true));
            } else {
                const auto inner = weightHolderIn(message, field);
                const std::string content =
                    inner ? strip(*inner, m_cursor.position() + value) : m_cursor.readString(value);
                bytes += fieldStart(field, pbf_wire_type::length_delimited, content.size());
                bytes += content;
            }
        }
        return bytes;
    }

private:
    std::string skipPayload(uint64_t field, uint64_t size, bool isSecond)
    {
        if (isSecond)
            m_cursor.fail(
                fmt::format("the tensor near byte {} has its values in more than one field", m_cursor.position()));
        m_payloads.push_back({Extent{m_cursor.file(), m_cursor.position(), size}, static_cast<int>(field)});
        m_cursor.file()->noteTensor(m_cursor.position(), size);
        m_cursor.skip(size);
        return fieldStart(kPayloadIndexField, pbf_wire_type::varint, m_payloads.size() - 1);
    }

    Cursor m_cursor;
    std::vector<Payload>& m_payloads;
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
            reader.wire_type() == pbf_wire_type::length_delimited ? weightHolderIn(message, field) : std::nullopt;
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

/// They came with IR 10, so an older ONNX library knows them only by their field's number.
void forgetValueTypes(auto& function)
{
    if constexpr (requires { function.clear_value_info(); })
        function.clear_value_info();
    else
        function.mutable_unknown_fields()->DeleteByNumber(12);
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

Extent Skeleton::bytesOf(const TensorProto& tensor) const
{
    if (const Payload* payload = payloadOf(tensor))
        return std::holds_alternative<Extent>(payload->data) ? std::get<Extent>(payload->data) : Extent::ofBytes({});
    if (tensor.has_raw_data())
        return Extent::ofBytes(tensor.raw_data());
    std::string bytes;
    const auto append = [&](const auto& values, size_t width) {
        for (const auto value : values)
            bytes.append(reinterpret_cast<const char*>(&value), std::min(width, sizeof value));
    };
    // Narrow types are bit patterns in int32_data, and those under a byte share an entry.
    const size_t width = divideUp(elementBits(tensor.data_type()), 8);
    append(tensor.float_data(), width);
    append(tensor.double_data(), width);
    append(tensor.int32_data(), width);
    append(tensor.int64_data(), width);
    append(tensor.uint64_data(), width);
    return Extent::ofBytes(std::move(bytes));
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
    checkLimits(file);
    Skeleton skeleton;
    Stripper stripper(file, skeleton.payloads);
    if (!skeleton.model.ParseFromString(stripper.strip(Message::Model, file->size())))
        failOn(file->location(), "this is not an ONNX model, or its graph is damaged");
    if (!skeleton.model.has_graph())
        failOn(file->location(), "this is not an ONNX model, or it is truncated: it has no graph");
    if (skeleton.model.ir_version() >= 3 && skeleton.model.opset_import().empty())
        failOn(file->location(), "the file is truncated or damaged: it names no operator set");
    for (auto& function : *skeleton.model.mutable_functions()) {
        GraphProto& body = skeleton.functionBodies.emplace_back();
        body.mutable_node()->Swap(function.mutable_node());
        for (const std::string& name : function.input())
            body.add_input()->set_name(name);
        for (const std::string& name : function.output())
            body.add_output()->set_name(name);
    }
    sortNodes(skeleton, file->location());
    return skeleton;
}

const GraphProto& Skeleton::root(size_t number) const
{
    return number == 0 ? model.graph() : functionBodies[number - 1];
}

GraphProto& Skeleton::root(size_t number)
{
    return number == 0 ? *model.mutable_graph() : functionBodies[number - 1];
}

int64_t Skeleton::opsetOf(size_t root) const
{
    return standardOpset(root == 0 ? model.opset_import() : model.functions(static_cast<int>(root - 1)).opset_import());
}

void Skeleton::closeFunctions()
{
    for (size_t index = 0; index < functionBodies.size(); ++index) {
        auto& function = *model.mutable_functions(static_cast<int>(index));
        GraphProto& body = functionBodies[index];
        for (TensorProto& tensor : *body.mutable_initializer()) {
            forgetValueTypes(function);
            NodeProto& node = *function.add_node();
            node.set_op_type("Constant");
            node.add_output(tensor.name());
            tensor.clear_name();
            AttributeProto& value = *node.add_attribute();
            value.set_name("value");
            value.set_type(AttributeProto::TENSOR);
            value.mutable_t()->Swap(&tensor);
        }
        function.mutable_node()->MergeFrom(body.node());
    }
    functionBodies.clear();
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
