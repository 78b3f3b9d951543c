#include "checkpoint/tokenizer_files.h"

#include "base/text.h"

#include <fmt/format.h>

namespace tierscope::checkpoint {
namespace {

using nlohmann::json;

/// The class gives these where the settings do not.
void addUsualSpecials(json& tokenizer, json& settings, const std::map<std::string, std::string>& usual)
{
    for (const auto& [kind, text] : usual) {
        const std::string token = contentOf(settings.emplace(kind + "_token", text).first.value());
        if (const json& id = memberOf(tokenizer["model"]["vocab"], token); !id.is_null())
            tokenizer["added_tokens"].push_back({{"id", id}, {"content", token}, {"special", true}});
    }
}

json fromMerges(TokenizerFiles& files, const std::string& className)
{
    const bool isQwen = className.starts_with("qwen");
    if (!isQwen && !className.starts_with("gpt2"))
        files.fail(
            fmt::format(
                "this file is missing, and Tierscope does not know how a tokenizer of the class {} reads vocab.json",
                className),
            Remedy::SetUpConverter);
    const std::optional<std::string> merges = files.folder.text("merges.txt");
    if (!merges)
        failOn(files.folder.location() / "merges.txt", "this file is missing, and vocab.json needs it");
    const json bytes{{"type", "ByteLevel"},
                     {"add_prefix_space", memberOf(files.settings, "add_prefix_space") == true},
                     {"use_regex", !isQwen}};
    const json split{{"type", "Split"}, {"behavior", "Isolated"}, {"pattern", {{"Regex", wordPattern(R"(\p{N})")}}}};
    json tokenizer{{"model", {{"vocab", files.folder.json("vocab.json")}, {"merges", json::array()}}},
                   {"normalizer", isQwen ? json{{"type", "NFC"}} : json()},
                   {"pre_tokenizer", isQwen ? json{{"type", "Sequence"}, {"pretokenizers", {split, bytes}}} : bytes}};
    for (const std::string_view line : linesOf(*merges)) {
        if (!trimmed(line).empty() && !line.starts_with("#version"))
            tokenizer["model"]["merges"].push_back(trimmed(line));
    }
    addUsualSpecials(tokenizer, files.settings, {{"eos", "<|endoftext|>"}, {"unk", "<|endoftext|>"}});
    return tokenizer;
}

json fromWordList(TokenizerFiles& files)
{
    const json& lowers = memberOf(files.settings, "do_lower_case");
    json tokenizer{
        {"model", {{"vocab", json::object()}, {"continuing_subword_prefix", "##"}}},
        {"normalizer", {{"lowercase", lowers != false}, {"strip_accents", memberOf(files.settings, "strip_accents")}}},
        {"pre_tokenizer", {{"type", "BertPreTokenizer"}}}};
    const std::string list = files.folder.text("vocab.txt").value_or("");
    for (size_t id = 0; const std::string_view line : linesOf(list)) {
        if (!line.empty())
            tokenizer["model"]["vocab"][line] = id;
        ++id;
    }
    addUsualSpecials(tokenizer, files.settings,
                     {{"cls", "[CLS]"}, {"sep", "[SEP]"}, {"unk", "[UNK]"}, {"pad", "[PAD]"}, {"mask", "[MASK]"}});
    files.settings.update({{"add_bos_token", true}, {"add_eos_token", true}});
    return tokenizer;
}

} // namespace

TokenizerFiles::TokenizerFiles(Folder& place, const std::string& modelType)
    : folder(place)
    , settings(place.json("tokenizer_config.json"))
    , tokenizer(place.json("tokenizer.json"))
{
    if (!settings.is_object())
        settings = json::object();
    if (!tokenizer.is_null() || folder.holds("tokenizer.model"))
        return;
    const std::string className = textOf(settings, "tokenizer_class");
    if (folder.holds("vocab.json"))
        tokenizer = fromMerges(*this, lowerCase(className.empty() ? modelType : className));
    else if (folder.holds("vocab.txt") && modelType == "bert")
        tokenizer = fromWordList(*this);
    else
        return;
    name = folder.holds("vocab.json") ? "vocab.json" : "vocab.txt";
    const json added = folder.json("added_tokens.json");
    for (const auto& [token, id] : added.items())
        tokenizer["added_tokens"].push_back({{"id", id}, {"content", token}});
}

bool holdsTokenizer(const Folder& folder)
{
    return std::ranges::any_of(std::array{"tokenizer.json", "tokenizer.model", "vocab.json", "vocab.txt"},
                               [&](const char* name) { return folder.holds(name); });
}

std::optional<uint32_t> Tokens::idOf(const std::string& text) const
{
    // An added token wins over a piece that is spelt the same.
    const auto found = std::find(texts.rbegin(), texts.rend(), text);
    return text.empty() || found == texts.rend() ? std::nullopt
                                                 : std::optional(static_cast<uint32_t>(texts.rend() - found - 1));
}

std::string contentOf(const json& token)
{
    return token.is_string() ? token.get<std::string>() : textOf(token, "content");
}

} // namespace tierscope::checkpoint
