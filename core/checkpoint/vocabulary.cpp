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
        , m_tokens(count)
    {
        clear();
    }

    Tokens describe(std::vector<std::string>& notes)
    {
        const bool isWordPiece = m_file.architecture() == "bert";
        const bool hasVocabulary = memberOf(m_model, "vocab").is_object();
        const InputFilePtr pieces =
            isWordPiece || isGemma4() || isByteLevel() ? nullptr : m_files.folder.find("tokenizer.model");
        if (pieces && readSentencePiece(*pieces))
            describeScores();
        else if (!hasVocabulary)
            m_files.fail(m_files.tokenizer.is_null() ? "this file is missing"
                                                     : "it has no BPE or WordPiece vocabulary");
        else if (isWordPiece)
            describeWordPiece();
        else if (memberOf(m_model, "byte_fallback") != true || isByteLevel())
            describeByteLevel();
        else if (isGemma4())
            describeGemma4();
        else
            describeMergesAsScores();
        if (m_piecesAreStale)
            notes.emplace_back(
                "tokenizer.model has other pieces than tokenizer.json, so it is passed over, as in transformers.");
        m_file.addTexts("tokenizer.ggml.tokens", m_tokens);
        m_file.addIntegers("tokenizer.ggml.token_type", m_types);
        return {std::move(m_tokens), {m_pastEmbedding.begin(), m_pastEmbedding.end()}};
    }

private:
    bool isGemma4() const { return m_file.architecture() == "gemma4"; }
    bool isByteLevel() const { return contains(memberOf(m_files.tokenizer, "pre_tokenizer").dump(), "\"ByteLevel\""); }

    void clear()
    {
        m_types.assign(m_tokens.size(), Unused);
        m_scores.assign(m_tokens.size(), kPaddingScore);
        for (size_t id = 0; id < m_tokens.size(); ++id)
            m_tokens[id] = fmt::format("[PAD{}]", id);
    }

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
        if (id >= m_tokens.size())
            m_pastEmbedding.insert(token);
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
        describeMerges();
    }

    /// BPE over characters, with bytes for those that it lacks.
    void describeGemma4()
    {
        requirePlainSplitting(m_files);
        m_file.addText("tokenizer.ggml.model", "gemma4");
        m_file.addBool("tokenizer.ggml.add_space_prefix", false);
        readVocabulary();
        markBytes();
        describeMerges();
        // llama.cpp's chat parser looks for these in the text, where control tokens do not show.
        constexpr std::array shown{"<|channel>",       "<channel|>",       "<|tool_call>", "<tool_call|>",
                                   "<|tool_response>", "<tool_response|>", R"(<|"|>)"};
        for (size_t id = 0; id < m_tokens.size(); ++id) {
            if (m_types[id] == Control && std::ranges::count(shown, m_tokens[id]) > 0)
                m_types[id] = UserDefined;
        }
    }

    void markBytes()
    {
        for (size_t id = 0; id < m_tokens.size(); ++id) {
            if (globMatches("<0x[0-9A-F][0-9A-F]>", m_tokens[id]))
                m_types[id] = Byte;
        }
    }

    void describeMerges()
    {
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

    /// False if tokenizer.json has other pieces, as it has once a vocabulary is extended or replaced.
    bool readSentencePiece(const InputFile& file)
    {
        readPieces(file);
        std::set<nlohmann::json> addedIds;
        for (const nlohmann::json& token : memberOf(m_files.tokenizer, "added_tokens"))
            addedIds.insert(memberOf(token, "id"));
        if (const nlohmann::json& stated = memberOf(m_model, "vocab"); stated.is_object()) {
            for (const auto& [token, id] : stated.items()) {
                const bool isSame =
                    id.is_number_unsigned() && id < m_tokens.size() && m_tokens[id.get<size_t>()] == token;
                m_piecesAreStale |= !isSame && !addedIds.contains(id);
            }
        }
        if (m_piecesAreStale) {
            clear();
            return false;
        }
        const nlohmann::json added = m_files.folder.json("added_tokens.json");
        for (const auto& [token, id] : added.items())
            add(id, token, false);
        addFromSettings();
        const bool takesAll = m_file.architecture() == "phi3" || !m_files.settings.contains("added_tokens_decoder");
        for (const nlohmann::json& token : memberOf(m_files.tokenizer, "added_tokens")) {
            const nlohmann::json& id = memberOf(token, "id");
            if (takesAll || !memberOf(m_files.settings, "added_tokens_decoder").contains(id.dump()))
                add(id, contentOf(token), memberOf(token, "special") == true);
        }
        return true;
    }

    /// llama.cpp merges the pair that makes the token with the highest score, so an earlier merge gets a higher one.
    void describeMergesAsScores()
    {
        requirePlainSplitting(m_files);
        readVocabulary();
        markBytes();
        std::unordered_map<std::string, size_t> ids;
        for (size_t id = 0; id < m_tokens.size(); ++id) {
            ids[m_tokens[id]] = id;
            m_scores[id] = -1e9F;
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
    std::set<std::string> m_pastEmbedding;
    bool m_piecesAreStale = false;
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
    if (memberOf(files.settings, "add_prefix_space") == false)
        copyFlag("add_space_prefix", false);
}

} // namespace

Tokens describeVocabulary(const TokenizerFiles& files, size_t rows, gguf::Container& file,
                          std::vector<std::string>& notes)
{
    Tokens tokens = Vocabulary(files, rows, file).describe(notes);
    describeNormalising(files, file);
    return tokens;
}

} // namespace tierscope::checkpoint
