#pragma once

#include "gguf/read/header.h"
#include "model/layout.h"

#include <map>

namespace tierscope::gguf {

/// Collects entries and tensors, and lays them out as a GGUF file or a split set.
class Container {
public:
    explicit Container(uint64_t alignment = kUsualAlignment)
        : m_alignment(alignment)
    {
    }

    void setArchitecture(std::string_view name);
    const std::string& architecture() const { return m_architecture; }
    /// "llama.block_count" for "block_count".
    std::string ownKey(std::string_view key) const { return m_architecture + "." + std::string(key); }

    void copy(const Entry& entry) { m_entries.emplace_back(entry.bytes); }
    /// A key that is added again gets the later value.
    void addInteger(std::string_view key, uint32_t value);
    void addFloat(std::string_view key, float value);
    void addBool(std::string_view key, bool value);
    void addText(std::string_view key, std::string_view value);
    void addTexts(std::string_view key, const std::vector<std::string>& values);
    void addIntegers(std::string_view key, const std::vector<int32_t>& values);
    void addBools(std::string_view key, const std::vector<bool>& values);
    void addFloats(std::string_view key, const std::vector<float>& values);
    void addTensor(std::string_view name, const std::vector<uint64_t>& dimensions, uint32_t type, Segment data);

    FileLayout layOut(const std::filesystem::path& path) const;
    /// As "<stem>-00001-of-00003.gguf" and so on, unless it fits one file. A tensor is never cut, so a larger one gets
    /// a shard to itself, and a note.
    Layout layOutShards(const std::filesystem::path& path, uint64_t mostBytes) const;

private:
    struct Item {
        std::string name;
        /// The tensor's record without its offset.
        std::string record;
        Segment data;
    };

    Container shard(size_t number, size_t count) const;
    uint64_t headerBytes() const;
    std::string& startEntry(std::string_view key, ValueType type);

    uint64_t m_alignment;
    std::string m_architecture;
    std::vector<Segment> m_entries;
    std::map<std::string, size_t> m_places;
    std::vector<Item> m_items;
};

} // namespace tierscope::gguf
