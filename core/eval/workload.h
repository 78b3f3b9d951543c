#pragma once

#include "eval/prompts.h"

#include <optional>

namespace tierscope {

/// What a model is run on.
struct Workload {
    enum class Kind : uint8_t { Text, Questions, Inputs };

    /// A text is run in chunks of `context` tokens, of which the second half is scored.
    struct Length {
        size_t context = 0;
        size_t chunks = 0;
    };

    Kind kind = Kind::Text;
    /// For people.
    std::string name;
    /// The file or folder. Empty for what is built in.
    std::filesystem::path path;
    /// Differs between any two that could give different scores.
    uint64_t fingerprint = 0;

    std::string text;
    Length length;

    QuestionSet set;
    std::vector<Prompt> prompts;

    /// The text in pieces of a few sentences, for an encoder.
    std::vector<std::string> passages() const;
};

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
