#include "gguf/container.h"

#include "base/bytes.h"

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
    auto& bytes = std::get<std::string>(m_entries.emplace_back(std::string()));
    appendText(bytes, key);
    appendValue(bytes, static_cast<uint32_t>(type));
    return bytes;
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

void Container::addTensor(std::string_view name, const std::vector<uint64_t>& dimensions, uint32_t type, Segment data)
{
    appendText(m_records, name);
    appendValue(m_records, static_cast<uint32_t>(dimensions.size()));
    for (const uint64_t size : dimensions)
        appendValue(m_records, size);
    appendValue(m_records, type);
    appendValue(m_records, m_dataBytes);
    m_dataBytes += roundUp(sizeOf(data), m_alignment);
    m_data.push_back(std::move(data));
}

FileLayout Container::layOut(const std::filesystem::path& path) const
{
    std::string start(kMagic);
    appendValue<uint32_t>(start, 3);
    appendValue<uint64_t>(start, m_data.size());
    appendValue<uint64_t>(start, m_entries.size());

    FileLayout file(path);
    file.append(start);
    for (const Segment& entry : m_entries)
        file.append(entry);
    file.append(m_records);
    file.padTo(m_alignment);
    for (const Segment& data : m_data) {
        file.append(data);
        file.padTo(m_alignment);
    }
    return file;
}

} // namespace tierscope::gguf
