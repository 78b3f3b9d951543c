#include "gguf/read/header.h"

#include "base/bytes.h"
#include "base/cursor.h"
#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_set>

namespace tierscope::gguf {
namespace {

// Far above any real model.
constexpr uint64_t kMostRecords = 200'000;
/// Strings and arrays within arrays, over the whole header. Each takes a read to pass.
constexpr uint64_t kMostNestedItems = 10'000'000;
constexpr uint64_t kMostNameBytes = 65535;
constexpr uint32_t kMostDimensions = 16;
constexpr int kMostNesting = 8;
constexpr uint64_t kMostAlignment = uint64_t{1} << 24;

constexpr uint64_t kShownTextBytes = 2000;
constexpr uint64_t kShownItems = 6;

constexpr std::array<size_t, 13> kValueBytes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

class ValueReader {
public:
    ValueReader(Cursor& cursor, Entry& entry, uint64_t& nestedItems)
        : m_cursor(cursor)
        , m_entry(entry)
        , m_nestedItems(nestedItems)
    {
    }

    ValueType readType()
    {
        const auto type = m_cursor.read<uint32_t>();
        if (type >= kValueBytes.size())
            m_cursor.fail(fmt::format("the metadata key {} has the unknown value type {}", m_entry.key, type));
        return static_cast<ValueType>(type);
    }

    void read(ValueType type, int depth)
    {
        switch (type) {
        case ValueType::U8: return readNumber<uint8_t>();
        case ValueType::I8: return readNumber<int8_t>();
        case ValueType::U16: return readNumber<uint16_t>();
        case ValueType::I16: return readNumber<int16_t>();
        case ValueType::U32: return readNumber<uint32_t>();
        case ValueType::I32: return readNumber<int32_t>();
        case ValueType::U64: return readNumber<uint64_t>();
        case ValueType::I64: return readNumber<int64_t>();
        case ValueType::F32: return readNumber<float>();
        case ValueType::F64: return readNumber<double>();
        case ValueType::String: return readText();
        case ValueType::Array: return readArray(depth);
        case ValueType::Bool:
            m_entry.integer = m_cursor.read<uint8_t>();
            m_entry.text += m_entry.integer != 0 ? "true" : "false";
        }
    }

private:
    template <typename T>
    void readNumber()
    {
        const T value = m_cursor.read<T>();
        m_entry.text += fmt::to_string(value);
        if constexpr (std::is_integral_v<T>)
            m_entry.integer = m_entry.integer.value_or(static_cast<int64_t>(value));
    }

    void readText()
    {
        const auto length = m_cursor.read<uint64_t>();
        const uint64_t shown = std::min(length, kShownTextBytes);
        m_entry.text += m_cursor.readString(shown) + (shown < length ? "…" : "");
        m_cursor.skip(length - shown);
    }

    void readArray(int depth)
    {
        const auto [type, count] = readArrayStart(depth);
        m_entry.items = depth == 0 ? count : m_entry.items;
        m_entry.text += '[';
        uint64_t shown = 0;
        for (; shown < std::min(count, kShownItems) && m_entry.text.size() < kShownTextBytes; ++shown) {
            m_entry.text += shown > 0 ? ", " : "";
            read(type, depth + 1);
        }
        skip(type, count - shown, depth + 1);
        m_entry.text += shown < count ? fmt::format(", … {} in all]", count) : "]";
    }

    std::pair<ValueType, uint64_t> readArrayStart(int depth)
    {
        if (depth >= kMostNesting)
            m_cursor.fail(fmt::format("the metadata key {} nests arrays more than {} deep", m_entry.key, kMostNesting));
        const ValueType type = readType();
        return {type, m_cursor.read<uint64_t>()};
    }

    void skip(ValueType type, uint64_t count, int depth)
    {
        const size_t fixedBytes = kValueBytes[static_cast<size_t>(type)];
        m_cursor.require(count, fixedBytes > 0 ? fixedBytes : sizeof(uint64_t));
        if (fixedBytes > 0)
            return m_cursor.skip(count * fixedBytes);
        m_nestedItems += count;
        if (m_nestedItems > kMostNestedItems)
            m_cursor.fail(
                fmt::format("with the metadata key {}, its arrays hold more strings and arrays than the limit of {}",
                            m_entry.key, kMostNestedItems));
        for (; count > 0; --count) {
            if (type == ValueType::String) {
                m_cursor.skip(m_cursor.read<uint64_t>());
            } else {
                const auto [innerType, innerCount] = readArrayStart(depth);
                skip(innerType, innerCount, depth + 1);
            }
        }
    }

    Cursor& m_cursor;
    Entry& m_entry;
    uint64_t& m_nestedItems;
};

std::string readName(Cursor& cursor, std::string_view kind, std::unordered_set<std::string>& seen)
{
    const auto length = cursor.read<uint64_t>();
    if (length > kMostNameBytes)
        cursor.fail(fmt::format("the header is damaged: a {} is said to be {} bytes long, and the limit is {}", kind,
                                length, kMostNameBytes));
    std::string name = cursor.readString(length);
    if (!seen.insert(name).second)
        cursor.fail(fmt::format("the {} \"{}\" appears twice", kind, name));
    return name;
}

uint32_t readVersion(Cursor& cursor)
{
    if (cursor.readString(kMagic.size()) != kMagic)
        cursor.fail("this is not a GGUF file");
    const auto version = cursor.read<uint32_t>();
    if (version != 0 && (version & 0xFFFF) == 0)
        cursor.fail("this is a big-endian GGUF file, and only little-endian ones are supported");
    if (version != 2 && version != 3)
        cursor.fail(fmt::format("this is GGUF version {}, and only versions 2 and 3 are supported", version));
    return version;
}

uint64_t readCount(Cursor& cursor, std::string_view what)
{
    const auto count = cursor.read<uint64_t>();
    if (count > kMostRecords)
        cursor.fail(
            fmt::format("the header is damaged: it claims {} {}, and the limit is {}", count, what, kMostRecords));
    return count;
}

/// Turns offsets in the data section into the space that each tensor has in the file.
void placeTensors(Header& header, uint64_t dataStart)
{
    const uint64_t end = header.file->size();
    std::vector<uint64_t> starts;
    for (TensorRecord& record : header.tensors) {
        // llama-quantize writes such a file from one with an unusual alignment, and every weight would be misread.
        if (record.space.offset % header.alignment != 0)
            failOn(header.file->location(),
                   fmt::format("tensor {} starts at {}, which is not a multiple of the file's alignment of {}",
                               record.name, record.space.offset, header.alignment));
        if (dataStart > end || record.space.offset > end - dataStart) {
            record.space.offset = end;
        } else {
            record.space.offset += dataStart;
        }
        if (std::ranges::count(record.dimensions, 0) > 0)
            continue;
        if (record.space.offset == end)
            failAsTruncated(header, record.name);
        starts.push_back(record.space.offset);
    }
    std::ranges::sort(starts);
    for (TensorRecord& record : header.tensors) {
        const auto next = std::ranges::upper_bound(starts, record.space.offset);
        record.space.size = (next == starts.end() ? end : *next) - record.space.offset;
    }
}

} // namespace

const Entry* Header::find(std::string_view key) const
{
    const auto found = std::ranges::find(entries, key, &Entry::key);
    return found == entries.end() ? nullptr : &*found;
}

std::string Header::text(std::string_view key) const
{
    const Entry* entry = find(key);
    return entry ? entry->text : "";
}

int64_t Header::integer(std::string_view key, int64_t fallback) const
{
    const Entry* entry = find(key);
    return entry ? entry->integer.value_or(fallback) : fallback;
}

void failAsTruncated(const Header& header, std::string_view tensorName)
{
    failOn(header.file->location(),
           fmt::format("the file is truncated: it ends after {} bytes, without all of tensor {}", header.file->size(),
                       tensorName));
}

std::vector<Entry> readItems(const Header& header, const Entry& array, uint64_t most)
{
    Cursor cursor(header.file);
    // The key's length, the key and the value's type come before the type of the items, and their count after it.
    cursor.skip(array.bytes.offset + sizeof(uint64_t) + array.key.size() + sizeof(uint32_t));
    Entry named{array.key};
    uint64_t nestedItems = 0;
    const ValueType type = ValueReader(cursor, named, nestedItems).readType();
    cursor.skip(sizeof(uint64_t));
    std::vector<Entry> items(std::min(array.items, most));
    for (Entry& item : items)
        ValueReader(cursor, item, nestedItems).read(type, 1);
    return items;
}

Header readHeader(const InputFilePtr& file)
{
    Cursor cursor(file);
    Header header{file, readVersion(cursor)};
    const uint64_t tensorCount = readCount(cursor, "tensors");
    const uint64_t entryCount = readCount(cursor, "metadata keys");

    std::unordered_set<std::string> seen;
    uint64_t nestedItems = 0;
    for (uint64_t index = 0; index < entryCount; ++index) {
        const uint64_t start = cursor.position();
        Entry entry{readName(cursor, "metadata key", seen)};
        ValueReader values(cursor, entry, nestedItems);
        values.read(values.readType(), 0);
        entry.bytes = {file, start, cursor.position() - start};
        header.entries.push_back(std::move(entry));
    }
    header.alignment = static_cast<uint64_t>(header.integer("general.alignment", kUsualAlignment));
    if (header.alignment == 0 || header.alignment > kMostAlignment)
        cursor.fail(fmt::format("general.alignment is {}, and must be from 1 to {}", header.text("general.alignment"),
                                kMostAlignment));

    seen.clear();
    for (uint64_t index = 0; index < tensorCount; ++index) {
        TensorRecord record{readName(cursor, "tensor name", seen)};
        const auto rank = cursor.read<uint32_t>();
        if (rank > kMostDimensions)
            cursor.fail(
                fmt::format("tensor {} has {} dimensions, and the limit is {}", record.name, rank, kMostDimensions));
        for (uint32_t axis = 0; axis < rank; ++axis)
            record.dimensions.push_back(cursor.read<uint64_t>());
        record.type = cursor.read<uint32_t>();
        record.space = {file, cursor.read<uint64_t>()};
        header.tensors.push_back(std::move(record));
    }
    placeTensors(header, roundUp(cursor.position(), header.alignment));
    return header;
}

} // namespace tierscope::gguf
