#pragma once

#include "eval/workload/prompts.h"

#include <optional>

namespace tierscope {

/// What the user asked for, before any file is read. An empty path stands for the built-in text or questions.
struct WorkloadRequest {
    Workload::Kind kind = Workload::Kind::Text;
    std::filesystem::path path;
    std::optional<size_t> context;
    std::optional<size_t> chunks;
    Orderings orderings = Orderings::Cyclic;
    /// Empty for the one in the settings, or else the default.
    std::string instruction;
};

enum class Purpose : uint8_t {
    /// The start of the text, as llama-perplexity takes it.
    Evaluation,
    /// A little from across the text, since it is run once for each tensor.
    Sensitivity,
    Importance
};

Workload loadWorkload(const WorkloadRequest& request, Purpose purpose);

} // namespace tierscope
