// What a GGUF model takes once llama.cpp has loaded it.
#include "base/bytes.h"
#include "gguf/write/gguf_target.h"

#include <fmt/format.h>

namespace tierscope::gguf {

uint64_t GgufTarget::cacheBytesPerToken() const
{
    const auto figure = [&](std::string_view key, uint64_t fallback) {
        return static_cast<uint64_t>(std::clamp<int64_t>(
            m_header.integer(fmt::format("{}.{}", m_architecture, key), static_cast<int64_t>(fallback)), 0, 1 << 16));
    };
    const uint64_t heads = figure("attention.head_count", 0);
    if (figure("attention.causal", 1) == 0 || m_keyHeadsByLayer.empty())
        return 0;
    const uint64_t usualLength = heads > 0 ? figure("embedding_length", 0) / heads : 0;
    // With latent attention the values are a part of the keys.
    const uint64_t valueLength =
        figure("attention.key_length_mla", 0) > 0 ? 0 : figure("attention.value_length", usualLength);
    uint64_t keyHeads = 0;
    for (const uint64_t count : m_keyHeadsByLayer)
        keyHeads += count;
    return keyHeads * (figure("attention.key_length", usualLength) + valueLength) * sizeof(uint16_t);
}

std::vector<MemoryPart> GgufTarget::memoryParts(const Plan& plan, uint64_t contextTokens) const
{
    MemoryPart dense{"weights"};
    MemoryPart routed{"routed experts"};
    for (size_t index = 0; index < tensors().size(); ++index) {
        const Tensor& tensor = tensors()[index];
        const Tier* tier = encodedTier(index, plan);
        const bool isRouted =
            tensor.role == Role::ExpertGate || tensor.role == Role::ExpertUp || tensor.role == Role::ExpertDown;
        (isRouted ? routed : dense).bytes += tier ? tier->codec()->payloadBytes(tensor.extents) : tensor.bytes;
    }
    // llama.cpp rounds the context up to 256 tokens. Layers with a sliding window, or without attention, keep less.
    const bool keepsLess = m_header.find(m_architecture + ".attention.sliding_window")
        || m_header.find(m_architecture + ".ssm.state_size");
    std::vector<MemoryPart> parts{
        dense,
        routed,
        {keepsLess ? "KV cache, at most" : "KV cache", cacheBytesPerToken() * roundUp(contextTokens, 256)}};
    std::erase_if(parts, [](const MemoryPart& part) { return part.bytes == 0; });
    return parts;
}

std::vector<uint64_t> GgufTarget::readKeyHeads() const
{
    const Entry* entry = m_header.find(m_architecture + ".attention.head_count_kv");
    entry = entry ? entry : m_header.find(m_architecture + ".attention.head_count");
    if (!entry)
        return {};
    constexpr int64_t most = 1 << 12;
    if (entry->items == 0) {
        const auto layers =
            static_cast<size_t>(std::clamp<int64_t>(m_header.integer(m_architecture + ".block_count"), 0, most));
        std::vector<uint64_t> heads(layers,
                                    static_cast<uint64_t>(std::clamp<int64_t>(entry->integer.value_or(0), 0, most)));
        return heads;
    }
    std::vector<uint64_t> heads;
    for (const Entry& item : readItems(m_header, *entry, most))
        heads.push_back(static_cast<uint64_t>(std::clamp<int64_t>(item.integer.value_or(0), 0, most)));
    return heads;
}

} // namespace tierscope::gguf
