#pragma once

#include "gguf/header.h"
#include "model/layout.h"

namespace tierscope::gguf {

/// Collects entries and tensors, and lays them out as one GGUF file.
class Container {
public:
    explicit Container(uint64_t alignment = 32)
        : m_alignment(alignment)
    {
    }

    void copy(const Entry& entry) { m_entries.emplace_back(entry.bytes); }
    void addInteger(std::string_view key, uint32_t value);
    void addFloat(std::string_view key, float value);
    void addBool(std::string_view key, bool value);
    void addText(std::string_view key, std::string_view value);
    void addTexts(std::string_view key, const std::vector<std::string>& values);
    void addIntegers(std::string_view key, const std::vector<int32_t>& values);
    void addTensor(std::string_view name, const std::vector<uint64_t>& dimensions, uint32_t type, Segment data);

    FileLayout layOut(const std::filesystem::path& path) const;

private:
    std::string& startEntry(std::string_view key, ValueType type);

    uint64_t m_alignment;
    std::vector<Segment> m_entries;
    std::string m_records;
    std::vector<Segment> m_data;
    uint64_t m_dataBytes = 0;
};

} // namespace tierscope::gguf
