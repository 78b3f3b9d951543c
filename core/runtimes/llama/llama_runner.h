#pragma once

#include "runtimes/runner.h"

namespace tierscope {

/// Text goes through llama-perplexity, questions and embeddings through llama-server, and an importance matrix comes
/// from llama-imatrix.
const Runtime& llamaRuntime();

} // namespace tierscope
