#pragma once

#include "checkpoint/config.h"
#include "gguf/write/container.h"

namespace tierscope::checkpoint {

/// Either may be null.
struct TokenizerFiles {
    Folder& folder;
    /// tokenizer.json
    nlohmann::json tokenizer;
    /// tokenizer_config.json
    nlohmann::json settings;

    [[noreturn]] void fail(std::string_view cause) const { failOn(folder.location() / "tokenizer.json", cause); }
};

/// vocabulary.cpp: the tokens, of which there are as many as the embedding has rows.
void describeVocabulary(const TokenizerFiles& files, size_t tokens, gguf::Container& file);

/// special_tokens.cpp: which tokens start and end a text, and the chat templates.
void describeSpecialTokens(const TokenizerFiles& files, const Config& config, size_t tokens, gguf::Container& file);

/// pre_tokenizers.cpp: llama.cpp's name for the way in which a byte-level tokenizer cuts text up. Throws if it has
/// none.
std::string_view preTokenizerOf(const TokenizerFiles& files);

/// pre_tokenizers.cpp: the steps of a normalizer, a pre-tokeniser or a post-processor, which may be a sequence of them.
std::vector<nlohmann::json> stepsOf(const nlohmann::json& stage);

/// pre_tokenizers.cpp: "a b", from a string or a pair. Empty for anything else.
std::string mergeOf(const nlohmann::json& merge);

/// special_tokens.cpp: a token that settings give as a string, or as an object that has one.
std::string contentOf(const nlohmann::json& token);

} // namespace tierscope::checkpoint
