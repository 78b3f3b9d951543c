#include "onnx/file/file_limits.h"

#include "onnx/file/proto.h"
#include "onnx/file/wire.h"

#include <fmt/format.h>

namespace tierscope::onnx {
namespace {

constexpr uint64_t kMostFields = 10'000'000;
constexpr uint64_t kMostNodes = 1'000'000;
constexpr uint64_t kMostTensors = 1'000'000;
constexpr uint64_t kMostNameBytes = 65'535;
constexpr uint64_t kMostDimensions = 32;
/// A body is three messages deeper than its graph, and protobuf stops at 100.
constexpr int kMostMessageDepth = 96;
constexpr int kMostGraphDepth = 30;
constexpr uint64_t kMostGraphBytes = INT32_MAX;

bool isName(Message message, uint64_t field)
{
    return (message == Message::Tensor && field == TensorProto::kNameFieldNumber)
        || (message == Message::Node && field <= NodeProto::kOpTypeFieldNumber)
        || (message == Message::ValueInfo && field == ::onnx::ValueInfoProto::kNameFieldNumber);
}

class LimitCheck {
public:
    explicit LimitCheck(const InputFilePtr& file)
        : m_cursor(file)
    {
    }

    void walk(Message message, uint64_t end, int depth, int graphDepth)
    {
        graphDepth += message == Message::Graph ? 1 : 0;
        if (graphDepth > kMostGraphDepth || depth > kMostMessageDepth)
            m_cursor.fail(fmt::format("its graphs or types are nested more than {} deep", kMostGraphDepth));
        if (message == Message::Node)
            count(m_nodes, kMostNodes, "nodes");
        if (message == Message::Tensor)
            count(m_tensors, kMostTensors, "tensors");
        uint64_t dimensions = 0;
        Extent name;
        while (m_cursor.position() < end) {
            const WireField field = readField(m_cursor, end);
            count(m_fields, kMostFields, "fields");
            const bool isBytes = field.type == WireType::Bytes;
            if (isBytes && isName(message, field.number) && field.value > kMostNameBytes)
                m_cursor.fail(fmt::format("the name at byte {} is {} bytes long, and the limit is {}",
                                          m_cursor.position(), field.value, kMostNameBytes));
            if (isBytes && message == Message::Tensor && field.number == TensorProto::kNameFieldNumber)
                name = {nullptr, m_cursor.position(), field.value};
            if (message == Message::Tensor && field.number == TensorProto::kDimsFieldNumber)
                dimensions += isBytes ? varintsAhead(field.value) : 1;
            if (const auto inner = isBytes ? messageIn(message, field.number) : std::nullopt)
                walk(*inner, m_cursor.position() + field.value, depth + 1, graphDepth);
            else if (field.type != WireType::Varint)
                passOver(message, field);
        }
        if (dimensions > kMostDimensions) {
            name.source = m_cursor.file();
            m_cursor.fail(fmt::format("tensor {} has more than {} dimensions", name.readAll(), kMostDimensions));
        }
    }

private:
    void count(uint64_t& total, uint64_t most, const char* what) const
    {
        if (++total > most)
            m_cursor.fail(fmt::format("it has more than {} million {}", most / 1'000'000, what));
    }

    /// Stops counting once the limit on dimensions is passed.
    uint64_t varintsAhead(uint64_t size) const
    {
        constexpr uint64_t enough = 10 * (kMostDimensions + 1);
        const std::string bytes = Extent{m_cursor.file(), m_cursor.position(), std::min(size, enough)}.readAll();
        return static_cast<uint64_t>(std::ranges::count_if(bytes, [](char byte) { return (byte & 0x80) == 0; }));
    }

    void passOver(Message message, const WireField& field)
    {
        m_graphBytes += isPayload(message, field.number, field.value) ? 0 : field.value;
        if (m_graphBytes > kMostGraphBytes)
            m_cursor.fail("its graph is larger than the 2 GiB that protobuf can hold");
        m_cursor.skip(field.value);
    }

    Cursor m_cursor;
    uint64_t m_fields = 0;
    uint64_t m_nodes = 0;
    uint64_t m_tensors = 0;
    uint64_t m_graphBytes = 0;
};

} // namespace

void checkLimits(const InputFilePtr& file)
{
    LimitCheck(file).walk(Message::Model, file->size(), 0, 0);
}

} // namespace tierscope::onnx
