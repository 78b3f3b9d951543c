#include "base/glob.h"
#include "base/text.h"
#include "checkpoint/tokenizer_files.h"
#include "storage/json_file.h"

#include <fmt/format.h>
#include <protozero/pbf_reader.hpp>

#include <unordered_map>

namespace tierscope::checkpoint {
namespace {

/// SentencePiece's numbers, which GGUF shares.
enum TokenType : uint8_t { Normal = 1, Unknown, Control, UserDefined, Unused, Byte };

constexpr std::string_view kSpaceMark = "▁";
constexpr float kAddedScore = -1000;
constexpr float kPaddingScore = -10000;

/// Some models do not mark these.
bool looksSpecial(std::string_view token)
{
    return token == "<pad>" || token == "<mask>" || (token.starts_with("<|") && token.ends_with("|>"))
        || (token.starts_with("<｜") && token.ends_with("｜>"))
        || (token.starts_with("<unused") && token.ends_with(">"));
}

class Vocabulary {
public:
    Vocabulary(const TokenizerFiles& files, size_t count, gguf::Container& file)
        : m_files(files)
        , m_model(memberOf(files.tokenizer, "model"))
        , m_file(file)
        , m_types(count, Unused)
        , m_scores(count, kPaddingScore)
    {
        for (size_t id = 0; id < count; ++id)
            m_tokens.push_back(fmt::format("[PAD{}]", id));
    }

    void describe()
    {
        const bool isWordPiece = m_file.architecture() == "bert";
        if (const InputFilePtr pieces = isWordPiece ? nullptr : m_files.folder.find("tokenizer.model");
            pieces && !isByteLevel())
            describeSentencePiece(*pieces);
        else if (!memberOf(m_model, "vocab").is_object())
            m_files.fail(m_files.tokenizer.is_null() ? "this file is missing"
                                                     : "it has no BPE or WordPiece vocabulary");
        else if (isWordPiece)
            describeWordPiece();
        else if (memberOf(m_model, "byte_fallback") == true)
            describeMergesAsScores();
        else
            describeByteLevel();
        m_file.addTexts("tokenizer.ggml.tokens", m_tokens);
        m_file.addIntegers("tokenizer.ggml.token_type", m_types);
    }

private:
    bool isByteLevel() const { return contains(memberOf(m_files.tokenizer, "pre_tokenizer").dump(), "\"ByteLevel\""); }

    void name(std::string_view model, std::string_view preTokenizer)
    {
        m_file.addText("tokenizer.ggml.model", model);
        m_file.addText("tokenizer.ggml.pre", preTokenizer);
    }

    void readVocabulary()
    {
        for (const auto& [token, id] : memberOf(m_model, "vocab").items()) {
            if (!id.is_number_unsigned() || id >= m_tokens.size())
                m_files.fail(fmt::format("the token {} has the id {}, and the embedding has {} rows", token, id.dump(),
                                         m_tokens.size()));
            m_tokens[id.get<size_t>()] = token;
            m_types[id.get<size_t>()] = Normal;
        }
    }

    void add(const nlohmann::json& id, std::string token, bool isSpecial)
    {
        if (!id.is_number_unsigned())
            m_files.fail(
                fmt::format("the added token {} has the id {}, which is not a whole number", token, id.dump()));
        // Gemma's text models list an image token that they have no row for.
        if (id >= m_tokens.size() || token.empty())
            return;
        isSpecial |= m_file.architecture() != "phi3" && looksSpecial(token);
        // llama.cpp looks for these in the text before it marks the spaces.
        for (size_t at = 0; !isSpecial && (at = token.find(kSpaceMark, at)) != std::string::npos;)
            token.replace(at, kSpaceMark.size(), " ");
        m_tokens[id.get<size_t>()] = std::move(token);
        m_types[id.get<size_t>()] = isSpecial ? Control : UserDefined;
        m_scores[id.get<size_t>()] = kAddedScore;
    }

    void addFromTokenizer()
    {
        for (const nlohmann::json& token : memberOf(m_files.tokenizer, "added_tokens"))
            add(memberOf(token, "id"), contentOf(token), memberOf(token, "special") == true);
    }

    void addFromSettings()
    {
        for (const auto& [key, token] : memberOf(m_files.settings, "added_tokens_decoder").items()) {
            const auto id = nlohmann::json::parse(key, nullptr, false);
            add(id.is_number() ? id : nlohmann::json(key), contentOf(token), memberOf(token, "special") == true);
        }
    }

    void describeByteLevel()
    {
        name("gpt2", preTokenizerOf(m_files));
        readVocabulary();
        addFromTokenizer();
        addFromSettings();
        std::vector<std::string> merges;
        for (const nlohmann::json& merge : memberOf(m_model, "merges")) {
            if (merges.emplace_back(mergeOf(merge)).empty())
                m_files.fail(fmt::format("merge {} is not a pair of tokens", merges.size()));
        }
        m_file.addTexts("tokenizer.ggml.merges", merges);
    }

    /// llama.cpp marks the start of a word, where WordPiece marks its later parts.
    void describeWordPiece()
    {
        if (textOf(m_model, "continuing_subword_prefix") != "##"
            || textOf(memberOf(m_files.tokenizer, "pre_tokenizer"), "type") != "BertPreTokenizer")
            m_files.fail("it is not BERT's WordPiece tokenizer");
        name("bert", "bert-bge");
        readVocabulary();
        addFromTokenizer();
        addFromSettings();
        for (size_t id = 0; id < m_tokens.size(); ++id) {
            if (std::string& token = m_tokens[id]; m_types[id] != Control)
                token.starts_with("##") ? token.erase(0, 2) : token.insert(0, kSpaceMark);
        }
    }

    /// The file is a protobuf message, whose field 1 repeats {1: text, 2: score, 3: type}.
    void readPieces(const InputFile& file)
    try {
        if (file.size() > kMostTextBytes)
            failOn(file.location(), fmt::format("it is larger than the limit of {}", formatBytes(kMostTextBytes)));
        const std::string bytes = file.head(kMostTextBytes);
        using Wire = protozero::pbf_wire_type;
        protozero::pbf_reader model(bytes);
        size_t id = 0;
        for (; id < m_tokens.size() && model.next(1, Wire::length_delimited); ++id) {
            m_types[id] = Normal;
            m_scores[id] = 0;
            for (protozero::pbf_reader piece = model.get_message(); piece.next();) {
                switch (piece.tag_and_type()) {
                case protozero::tag_and_type(1, Wire::length_delimited): m_tokens[id] = piece.get_string(); break;
                case protozero::tag_and_type(2, Wire::fixed32): m_scores[id] = piece.get_float(); break;
                case protozero::tag_and_type(3, Wire::varint):
                    m_types[id] = std::clamp<int32_t>(piece.get_enum(), Normal, Byte);
                    break;
                default: piece.skip();
                }
            }
            m_types[id] = m_types[id] == UserDefined ? int32_t{Normal} : m_types[id];
        }
        if (id == 0)
            failOn(file.location(), "this is not a SentencePiece model");
    } catch (const protozero::exception&) {
        failOn(file.location(), "this is not a SentencePiece model, or it is truncated");
    }

    void describeSentencePiece(const InputFile& file)
    {
        readPieces(file);
        const nlohmann::json added = m_files.folder.json("added_tokens.json");
        for (const auto& [token, id] : added.items())
            add(id, token, false);
        addFromSettings();
        if (m_file.architecture() == "phi3" || !m_files.settings.contains("added_tokens_decoder"))
            addFromTokenizer();
        describeScores();
    }

    /// llama.cpp merges the pair that makes the token with the highest score, so an earlier merge gets a higher one.
    void describeMergesAsScores()
    {
        readVocabulary();
        std::unordered_map<std::string, size_t> ids;
        for (size_t id = 0; id < m_tokens.size(); ++id) {
            ids[m_tokens[id]] = id;
            m_scores[id] = -1e9F;
            if (globMatches("<0x[0-9A-F][0-9A-F]>", m_tokens[id]))
                m_types[id] = Byte;
        }
        float score = 0;
        for (const nlohmann::json& merge : memberOf(m_model, "merges")) {
            std::string token = mergeOf(merge);
            std::erase(token, ' ');
            if (const auto found = ids.extract(token))
                m_scores[found.mapped()] = score--;
        }
        addFromTokenizer();
        addFromSettings();
        describeScores();
    }

    void describeScores()
    {
        name("llama", "default");
        m_file.addFloats("tokenizer.ggml.scores", m_scores);
        const nlohmann::json& asked = memberOf(m_files.settings, "add_prefix_space");
        if (m_file.architecture().starts_with("gemma") || (!asked.is_boolean() && !startsTextWithSpace()))
            m_file.addBool("tokenizer.ggml.add_space_prefix", false);
    }

    /// As SentencePiece does, unless tokenizer.json says otherwise.
    bool startsTextWithSpace() const
    {
        const auto prepends = [](const nlohmann::json& step) {
            const std::string type = textOf(step, "type");
            return type == "Prepend"
                || (type == "Metaspace" && textOf(step, "prepend_scheme") != "never"
                    && memberOf(step, "add_prefix_space") != false);
        };
        return m_files.tokenizer.is_null()
            || std::ranges::any_of(stepsOf(memberOf(m_files.tokenizer, "normalizer")), prepends)
            || std::ranges::any_of(stepsOf(memberOf(m_files.tokenizer, "pre_tokenizer")), prepends);
    }

    const TokenizerFiles& m_files;
    const nlohmann::json& m_model;
    gguf::Container& m_file;
    std::vector<std::string> m_tokens;
    std::vector<int32_t> m_types;
    std::vector<float> m_scores;
};

void describeNormalising(const TokenizerFiles& files, gguf::Container& file)
{
    const auto copyFlag = [&](const char* key, const nlohmann::json& value) {
        if (value.is_boolean())
            file.addBool(std::string("tokenizer.ggml.") + key, value.get<bool>());
    };
    for (const nlohmann::json& step : stepsOf(memberOf(files.tokenizer, "normalizer"))) {
        if (textOf(step, "type") == "NFC")
            copyFlag("normalizer.nfc", true);
        copyFlag("normalizer.lowercase", memberOf(step, "lowercase"));
        copyFlag("normalizer.strip_accents", memberOf(step, "strip_accents"));
    }
    for (const nlohmann::json& step : stepsOf(memberOf(files.tokenizer, "pre_tokenizer"))) {
        if (const std::string scheme = textOf(step, "prepend_scheme"); !scheme.empty())
            file.addText("tokenizer.ggml.metaspace.prepend_scheme", scheme);
    }
    copyFlag("clean_spaces", memberOf(files.settings, "clean_up_tokenization_spaces"));
    if (file.architecture() == "llama" || file.architecture().starts_with("granite"))
        copyFlag("add_space_prefix", memberOf(files.settings, "add_prefix_space"));
}

} // namespace

void describeVocabulary(const TokenizerFiles& files, size_t tokens, gguf::Container& file)
{
    Vocabulary(files, tokens, file).describe();
    describeNormalising(files, file);
}

} // namespace tierscope::checkpoint
