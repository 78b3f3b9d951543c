#pragma once

#include "gguf/write/context_cache.h"
#include "model/source.h"

namespace tierscope::gguf {

/// An upper bound on llama.cpp's compute buffers with flash attention: the attention masks, and the values that are
/// alive at once for a batch of tokens, in the widest step of the graph.
class WorkingBuffers {
public:
    WorkingBuffers(const Source& source, const ModelKeys& keys, const ContextCache& cache, Use use);

    /// What makes the logits: the embedding where it is tied, and null in an encoder.
    const Tensor* head() const { return m_head; }
    uint64_t bytesOn(Side side, const Placement& placement) const;

private:
    const ContextCache& m_cache;
    const Tensor* m_head = nullptr;
    // Values for each token
    uint64_t m_width = 0;
    uint64_t m_widestDense = 0;
    uint64_t m_widestRouted = 0;
    uint64_t m_routedOutputs = 0;
    /// The first and the last that have experts.
    std::pair<int, int> m_routedLayers{kAllLayers, 0};
    /// Inputs that last through every layer.
    uint64_t m_lasting = 0;
};

} // namespace tierscope::gguf
