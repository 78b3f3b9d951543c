#pragma once

#include "eval/llama_programs.h"
#include "eval/runner.h"
#include "model/model.h"

namespace tierscope {

/// Text goes through llama-perplexity, and questions and embeddings through llama-server.
std::unique_ptr<Runner> makeLlamaRunner(const Model& model, const RunnerOptions& options);

/// Has llama-imatrix write an importance matrix, in its GGUF form.
void makeImportanceFile(const Model& model, const Workload& text, const RunnerOptions& options,
                        const std::filesystem::path& output, const Task& task);

} // namespace tierscope
