// The counts follow llama.cpp 1.0.0, and the tests compare them with its load log.
#include "gguf/write/working_buffers.h"

#include <map>

namespace tierscope::gguf {
namespace {

/// Positions, indices and the like.
constexpr uint64_t kSmallInputBytes = 1 << 15;

/// Values for each token, in each part of one layer.
struct LayerWidths {
    uint64_t mlp = 0;
    uint64_t expert = 0;
    uint64_t mixer = 0;
    uint64_t widestMixer = 0;
    bool isRecurrent = false;

    void add(const Tensor& tensor)
    {
        const bool isDown = tensor.role == Role::MlpDown || tensor.role == Role::ExpertDown;
        const uint64_t inner = isDown ? tensor.extents.columns : tensor.rowsPerExpert();
        if (isRouted(tensor.role)) {
            expert += inner;
        } else if (tensor.role >= Role::MlpGate && tensor.role <= Role::MlpDown) {
            mlp += inner;
        } else {
            mixer += tensor.extents.rows;
            widestMixer = std::max<uint64_t>(widestMixer, tensor.extents.rows);
            isRecurrent |= tensor.role >= Role::StateSpaceIn && tensor.role <= Role::Convolution;
        }
    }
};

} // namespace

WorkingBuffers::WorkingBuffers(const Source& source, const ModelKeys& keys, const ContextCache& cache, Use use)
    : m_cache(cache)
{
    if (use > Use::Draft)
        return;
    m_width = keys.figure("embedding_length");
    const bool isEncoder = !keys.rules().hasCache && (use == Use::Embeddings || use == Use::Reranking);
    m_head = source.find("output.weight");
    if (!m_head && !isEncoder)
        m_head = source.find("token_embd.weight");
    if (const Tensor* table = source.find("per_layer_token_embd.weight"))
        m_lasting = 3 * table->extents.columns;
    // Each of Gemma 3n's streams is predicted, and then corrected.
    m_lasting += 3 * keys.figure("altup.num_inputs") * m_width;

    std::map<int, LayerWidths> layers;
    for (const Tensor& tensor : source.tensors()) {
        if (tensor.layer >= 0 && tensor.shape.size() > 1 && tensor.name.ends_with(".weight")
            && source.shapesOutputs(tensor))
            layers[tensor.layer].add(tensor);
    }
    const uint64_t picked = keys.figure("expert_used_count");
    for (const auto& [number, layer] : layers) {
        const uint64_t mixer = layer.isRecurrent ? 3 * layer.widestMixer : layer.mixer + cache.queryWidth;
        m_widestDense = std::max({m_widestDense, layer.mlp, mixer});
        if (layer.expert > 0) {
            m_routedLayers = {std::min(m_routedLayers.first, number), std::max(m_routedLayers.second, number)};
            m_routedOutputs = picked * m_width;
            m_widestRouted = std::max({m_widestRouted, picked * layer.expert, 2 * m_routedOutputs});
        }
    }
}

uint64_t WorkingBuffers::bytesOn(Side side, const Placement& placement) const
{
    if (m_width == 0)
        return 0;
    const uint64_t logits = m_head ? m_head->extents.rows : 0;
    const bool hasExperts = side == Side::Host ? placement.cpuExperts > m_routedLayers.first
                                               : placement.cpuExperts <= m_routedLayers.second;
    const uint64_t routed = hasExperts ? m_widestRouted : 0;
    // A layer has a gap of one width more than the head has, which the allocator cannot always fill.
    const uint64_t widest =
        side == Side::Host ? routed : std::max(logits, std::max({m_widestDense, routed, m_routedOutputs}) + m_width);
    constexpr uint64_t batch = ContextCache::kBatchTokens;
    const uint64_t values = batch * (4 * m_width + m_lasting + widest) + (side == Side::Host ? logits : 0);
    return values * sizeof(float) + batch * m_cache.maskTokensFor(placement) * sizeof(uint16_t) + kSmallInputBytes;
}

} // namespace tierscope::gguf
