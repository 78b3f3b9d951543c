#pragma once

#include "gguf/read/architectures.h"

namespace tierscope::gguf {

/// What llama.cpp keeps of one sequence of tokens, with its default options.
struct ContextCache {
    /// For each token, over the layers that keep them all.
    uint64_t fullBytes = 0;
    /// For each token, over the layers that keep a window.
    uint64_t windowBytes = 0;
    uint64_t windowTokens = 0;
    /// The recurrent layers' state, which does not grow.
    uint64_t stateBytes = 0;
    bool isUpperBound = false;

    /// Without the state.
    uint64_t bytesFor(uint64_t contextTokens) const;
};

ContextCache contextCacheOf(const ModelKeys& keys, Use use);

} // namespace tierscope::gguf
