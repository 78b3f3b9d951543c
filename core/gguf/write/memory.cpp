// What a GGUF model takes once llama.cpp has loaded it with every layer on one GPU.
#include "gguf/read/load_line.h"
#include "gguf/write/gguf_target.h"

#include <fmt/format.h>

namespace tierscope::gguf {
namespace {

/// llama.cpp looks up a token's rows on the CPU.
bool isLookedUp(const Tensor& tensor)
{
    static constexpr std::array names{"token_embd.weight", "position_embd.weight", "token_types.weight",
                                      "per_layer_token_embd.weight"};
    return std::ranges::count(names, tensor.name) > 0;
}

/// --cpu-moe goes by name, and so takes the experts' biases and scales too.
bool isMovedWithExperts(const Tensor& tensor)
{
    return tensor.name.find(".ffn_") != std::string::npos && tensor.name.find("exps") != std::string::npos
        && tensor.name.find("_norm_") == std::string::npos;
}

} // namespace

bool GgufTarget::isOnScarceSide(size_t index, const Placement& placement) const
{
    const Tensor& tensor = tensors()[index];
    if (m_source.isDraft(tensor) && m_description.use != Use::Draft)
        return false;
    if (isLookedUp(tensor))
        return &tensor == m_buffers.head();
    return tensor.layer >= placement.cpuExperts || !isMovedWithExperts(tensor);
}

std::string GgufTarget::flagsFor(const Placement& placement) const
{
    return gguf::flagsFor(placement, m_description.use);
}

std::string GgufTarget::whyUnplaceable(const Placement& placement) const
{
    if (placement.cacheType == CacheType::Half || m_cache.oddHeadLength == 0)
        return {};
    return fmt::format("its attention heads of {} do not divide into the blocks of 32 that a {} KV cache needs",
                       m_cache.oddHeadLength, placement.cacheTypeName());
}

std::vector<MemoryPart> GgufTarget::memoryParts(const Plan& plan, const Placement& placement) const
{
    MemoryPart dense{"weights", 0, Side::Device};
    MemoryPart routed{"routed experts", 0, Side::Device};
    MemoryPart routedOnHost{"routed experts"};
    MemoryPart lookedUp{"embedding weights"};
    MemoryPart projector{"projector weights", 0, Side::Device};
    for (size_t index = 0; index < tensors().size(); ++index) {
        const Tensor& tensor = tensors()[index];
        const Tier* tier = encodedTier(index, plan);
        const uint64_t bytes = tier ? tier->codec()->payloadBytes(tensor.extents) : tensor.bytes;
        if (isLookedUp(tensor))
            lookedUp.bytes += bytes;
        if (tensor.isInProjector)
            projector.bytes += plan.options.keepsProjector ? bytes : 0;
        else if (isOnScarceSide(index, {}))
            (!isMovedWithExperts(tensor)            ? dense
                 : isOnScarceSide(index, placement) ? routed
                                                    : routedOnHost)
                .bytes += bytes;
    }
    std::vector<MemoryPart> parts{
        dense,
        routed,
        projector,
        {m_cache.isUpperBound ? "KV cache, at most" : "KV cache", m_cache.bytesFor(placement), Side::Device},
        {"cache rotations", placement.cacheType == CacheType::Half ? 0 : m_cache.rotationBytes, Side::Device},
        {"recurrent state", m_cache.stateBytes, Side::Device},
        {"working buffers", m_buffers.bytesOn(Side::Device, placement), Side::Device},
        {"headroom", placement.headroom, Side::Device},
        routedOnHost,
        lookedUp,
        {"host buffers", m_buffers.bytesOn(Side::Host, placement)}};
    std::erase_if(parts, [](const MemoryPart& part) { return part.bytes == 0; });
    return parts;
}

} // namespace tierscope::gguf
