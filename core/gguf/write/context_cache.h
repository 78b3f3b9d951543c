#pragma once

#include "gguf/read/architectures.h"
#include "model/placement.h"

namespace tierscope::gguf {

/// What llama.cpp keeps of one sequence of tokens, with its default options.
struct ContextCache {
    static constexpr uint64_t kBatchTokens = 512;

    /// For each token in F16, over the layers that keep them all.
    uint64_t fullBytes = 0;
    /// For each token, over the layers that keep a window.
    uint64_t windowBytes = 0;
    uint64_t windowTokens = 0;
    /// The recurrent layers' state, which does not grow.
    uint64_t stateBytes = 0;
    /// The matrices with which each layer rotates its keys and values, if its cache is quantised.
    uint64_t rotationBytes = 0;
    bool isUpperBound = false;
    /// Layers that read an earlier one's cache have attention masks of their own.
    bool isShared = false;
    /// A key or value length that is no multiple of 32, or 0.
    uint64_t oddHeadLength = 0;
    /// What a token's queries hold, over all heads.
    uint64_t queryWidth = 0;

    /// Without the state.
    uint64_t bytesFor(const Placement& placement) const;
    /// The tokens that a query has a place for, over all the attention masks.
    uint64_t maskTokensFor(const Placement& placement) const;
};

ContextCache contextCacheOf(const ModelKeys& keys, Use use);

} // namespace tierscope::gguf
