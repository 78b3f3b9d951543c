// What a GGUF model takes once llama.cpp has loaded it.
#include "gguf/write/gguf_target.h"

namespace tierscope::gguf {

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
    std::vector<MemoryPart> parts{
        dense,
        routed,
        {m_cache.isUpperBound ? "KV cache, at most" : "KV cache", m_cache.bytesFor(contextTokens)},
        {"recurrent state", m_cache.stateBytes}};
    std::erase_if(parts, [](const MemoryPart& part) { return part.bytes == 0; });
    return parts;
}

} // namespace tierscope::gguf
