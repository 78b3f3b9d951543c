#pragma once

#include "checkpoint/config.h"
#include "gguf/write/container.h"

namespace tierscope::checkpoint {

/// Either may be null.
struct TokenizerFiles {
    /// A tokenizer that was saved as a list of tokens, with merges or without, is read as transformers would build it.
    TokenizerFiles(Folder& place, const std::string& modelType);

    Folder& folder;
    /// tokenizer_config.json
    nlohmann::json settings;
    /// tokenizer.json
    nlohmann::json tokenizer;
    /// Of the file that its tokens came from.
    std::string name = "tokenizer.json";

    [[noreturn]] void fail(std::string_view cause, Remedy remedy = Remedy::None) const
    {
        failOn(folder.location() / name, cause, remedy);
    }
};

bool holdsTokenizer(const Folder& folder);

struct Tokens {
    /// One for each row of the embedding.
    std::vector<std::string> texts;
    /// Added tokens that it has no row for.
    std::vector<std::string> pastEmbedding;

    std::optional<uint32_t> idOf(const std::string& text) const;
};

/// vocabulary.cpp
Tokens describeVocabulary(const TokenizerFiles& files, size_t rows, gguf::Container& file,
                          std::vector<std::string>& notes);

/// What a model's other files say of its tokens.
struct TokenSettings {
    const Config& whole;
    const Config& text;
    /// generation_config.json, or null.
    nlohmann::json generation;
    /// As opposed to giving embeddings or scores.
    bool writesText = true;
};

/// special_tokens.cpp: which tokens start and end a text, and the chat templates. Returns notes.
std::vector<std::string> describeSpecialTokens(const TokenizerFiles& files, const Tokens& tokens,
                                               const TokenSettings& settings, gguf::Container& file);

/// pre_tokenizers.cpp: llama.cpp's name for the way in which a byte-level tokenizer cuts text up. Throws if it has
/// none.
std::string_view preTokenizerOf(const TokenizerFiles& files);
/// pre_tokenizers.cpp: throws unless it only marks spaces, as SentencePiece does.
void requirePlainSplitting(const TokenizerFiles& files);
/// pre_tokenizers.cpp: the words and runs of digits of Qwen2 and Llama 3.
std::string wordPattern(std::string_view digits);
/// pre_tokenizers.cpp: the steps of a normalizer, a pre-tokeniser or a post-processor, which may be a sequence of them.
std::vector<nlohmann::json> stepsOf(const nlohmann::json& stage);
/// pre_tokenizers.cpp: "a b", from a string or a pair. Empty for anything else.
std::string mergeOf(const nlohmann::json& merge);
/// A token that settings give as a string, or as an object that has one.
std::string contentOf(const nlohmann::json& token);

} // namespace tierscope::checkpoint
