#include "gguf/write/container.h"

#include "base/bytes.h"
#include "base/text.h"

#include <fmt/format.h>

namespace tierscope::gguf {
namespace {

void appendText(std::string& bytes, std::string_view text)
{
    appendValue<uint64_t>(bytes, text.size());
    bytes += text;
}

void appendArrayStart(std::string& bytes, ValueType type, size_t count)
{
    appendValue(bytes, static_cast<uint32_t>(type));
    appendValue<uint64_t>(bytes, count);
}

} // namespace

std::string& Container::startEntry(std::string_view key, ValueType type)
{
    const auto [place, isNew] = m_places.emplace(key, m_entries.size());
    auto& bytes = (isNew ? m_entries.emplace_back() : m_entries[place->second]).emplace<std::string>();
    appendText(bytes, key);
    appendValue(bytes, static_cast<uint32_t>(type));
    return bytes;
}

void Container::setArchitecture(std::string_view name)
{
    m_architecture = name;
    addText("general.architecture", name);
}

void Container::addInteger(std::string_view key, uint32_t value)
{
    appendValue(startEntry(key, ValueType::U32), value);
}

void Container::addFloat(std::string_view key, float value)
{
    appendValue(startEntry(key, ValueType::F32), value);
}

void Container::addBool(std::string_view key, bool value)
{
    appendValue(startEntry(key, ValueType::Bool), value);
}

void Container::addText(std::string_view key, std::string_view value)
{
    appendText(startEntry(key, ValueType::String), value);
}

void Container::addTexts(std::string_view key, const std::vector<std::string>& values)
{
    std::string& bytes = startEntry(key, ValueType::Array);
    appendArrayStart(bytes, ValueType::String, values.size());
    for (const std::string& value : values)
        appendText(bytes, value);
}

void Container::addIntegers(std::string_view key, const std::vector<int32_t>& values)
{
    std::string& bytes = startEntry(key, ValueType::Array);
    appendArrayStart(bytes, ValueType::I32, values.size());
    for (const int32_t value : values)
        appendValue(bytes, value);
}

void Container::addBools(std::string_view key, const std::vector<bool>& values)
{
    std::string& bytes = startEntry(key, ValueType::Array);
    appendArrayStart(bytes, ValueType::Bool, values.size());
    for (const bool value : values)
        appendValue(bytes, value);
}

void Container::addFloats(std::string_view key, const std::vector<float>& values)
{
    std::string& bytes = startEntry(key, ValueType::Array);
    appendArrayStart(bytes, ValueType::F32, values.size());
    for (const float value : values)
        appendValue(bytes, value);
}

void Container::addTensor(std::string_view name, const std::vector<uint64_t>& dimensions, uint32_t type, Segment data)
{
    std::string record;
    appendText(record, name);
    appendValue(record, static_cast<uint32_t>(dimensions.size()));
    for (const uint64_t size : dimensions)
        appendValue(record, size);
    appendValue(record, type);
    m_items.push_back({std::string(name), std::move(record), std::move(data)});
}

FileLayout Container::layOut(const std::filesystem::path& path) const
{
    std::string start(kMagic);
    appendValue<uint32_t>(start, 3);
    appendValue<uint64_t>(start, m_items.size());
    appendValue<uint64_t>(start, m_entries.size());
    std::string records;
    uint64_t offset = 0;
    for (const Item& item : m_items) {
        appendValue(records += item.record, offset);
        offset += roundUp(sizeOf(item.data), m_alignment);
    }

    FileLayout file(path);
    file.append(start);
    for (const Segment& entry : m_entries)
        file.append(entry);
    file.append(records);
    file.padTo(m_alignment);
    for (const Item& item : m_items) {
        file.append(item.data);
        file.padTo(m_alignment);
    }
    return file;
}

/// With its entries, and no tensors yet. Only the first has the model's metadata.
Container Container::shard(size_t number, size_t count) const
{
    Container part(m_alignment);
    if (number == 0)
        part.m_entries = m_entries;
    else if (m_alignment != kUsualAlignment)
        part.addInteger("general.alignment", static_cast<uint32_t>(m_alignment));
    appendValue(part.startEntry("split.no", ValueType::U16), static_cast<uint16_t>(number));
    appendValue(part.startEntry("split.count", ValueType::U16), static_cast<uint16_t>(count));
    appendValue(part.startEntry("split.tensors.count", ValueType::I32), static_cast<int32_t>(m_items.size()));
    return part;
}

/// Before the tensors' records.
uint64_t Container::headerBytes() const
{
    uint64_t bytes = kMagic.size() + sizeof(uint32_t) + 2 * sizeof(uint64_t);
    for (const Segment& entry : m_entries)
        bytes += sizeOf(entry);
    return bytes;
}

Layout Container::layOutShards(const std::filesystem::path& path, uint64_t mostBytes) const
{
    Layout layout{{layOut(path)}};
    if (layout.files.front().size() <= mostBytes)
        return layout;
    std::vector<std::vector<Item>> shares(1);
    std::vector<std::string> oversized;
    uint64_t header = shard(0, 0).headerBytes();
    uint64_t data = 0;
    if (roundUp(header, m_alignment) > mostBytes)
        oversized.emplace_back("the metadata");
    for (const Item& item : m_items) {
        const auto overflows = [&] {
            header += item.record.size() + sizeof(uint64_t);
            data += roundUp(sizeOf(item.data), m_alignment);
            return roundUp(header, m_alignment) + data > mostBytes;
        };
        if (overflows()) {
            shares.emplace_back();
            header = shard(1, 0).headerBytes();
            data = 0;
            if (overflows())
                oversized.push_back(printable(item.name));
        }
        shares.back().push_back(item);
    }
    if (shares.size() > UINT16_MAX)
        failOn(path, fmt::format("that would make {} shards, and a split set can have {}", shares.size(), UINT16_MAX));

    const std::string whole = path.string();
    const std::string prefix = whole.substr(0, whole.ends_with(".gguf") ? whole.rfind('.') : whole.size());
    layout.files.clear();
    for (size_t number = 0; number < shares.size(); ++number) {
        Container part = shard(number, shares.size());
        part.m_items = std::move(shares[number]);
        layout.files.push_back(part.layOut(fmt::format("{}-{:05}-of-{:05}.gguf", prefix, number + 1, shares.size())));
    }
    if (!oversized.empty())
        layout.notes.push_back(fmt::format("Some shards are over {}, because {} cannot be cut.", formatBytes(mostBytes),
                                           listOf(oversized)));
    return layout;
}

} // namespace tierscope::gguf
