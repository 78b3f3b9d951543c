#include "checkpoint/tokenizer_files.h"

#include <fmt/format.h>

namespace tierscope::checkpoint {
namespace {

/// By transformers' words for them, such as "bos".
struct SpecialTokens {
    std::map<std::string, std::string> texts;
    std::map<std::string, bool> isAdded;

    void fillIn(const char* kind, const std::string& text) { texts[kind] = texts[kind].empty() ? text : texts[kind]; }
};

std::string specialIn(const nlohmann::json& item)
{
    return textOf(memberOf(item, "SpecialToken"), "id");
}

/// What the tokenizer really puts round a text counts for more than what its settings say.
void followTemplate(const nlohmann::json& step, SpecialTokens& tokens)
{
    const nlohmann::json& single = memberOf(step, "single");
    const nlohmann::json& pair = memberOf(step, "pair");
    const bool wraps = single.is_array() && single.size() > 1;
    const std::string first = wraps ? specialIn(single.front()) : "";
    const std::string last = wraps ? specialIn(single.back()) : "";
    if (!first.empty()) {
        tokens.fillIn("bos", first);
        tokens.isAdded["bos"] = true;
    }
    if (!last.empty()) {
        if (last != tokens.texts["eos"])
            tokens.texts["eot"] = std::exchange(tokens.texts["eos"], last);
        tokens.isAdded["eos"] = true;
    }
    if (!pair.is_array() || pair.size() <= single.size() + 1)
        return;
    // llama.cpp ends the first of two texts as it ends any, and can then add one separator.
    size_t separators = 0;
    for (size_t at = 1; at + 1 < pair.size(); ++at) {
        const std::string text = specialIn(pair[at]);
        separators += !text.empty() && (text == tokens.texts["sep"] || text == tokens.texts["eos"]) ? 1 : 0;
    }
    tokens.isAdded["sep"] = separators > (last.empty() ? 0 : 1);
    if (tokens.isAdded["sep"])
        tokens.fillIn("sep", tokens.texts["eos"]);
}

SpecialTokens readSpecialTokens(const TokenizerFiles& files)
{
    SpecialTokens tokens;
    const nlohmann::json older = files.folder.json("special_tokens_map.json");
    for (const char* kind : {"bos", "eos", "unk", "sep", "pad", "cls", "mask"}) {
        const std::string key = fmt::format("{}_token", kind);
        tokens.texts[kind] = contentOf(memberOf(files.settings.contains(key) ? files.settings : older, key));
    }
    tokens.fillIn("bos", tokens.texts["cls"]);
    tokens.fillIn("eos", tokens.texts["sep"]);
    for (const nlohmann::json& step : stepsOf(memberOf(files.tokenizer, "post_processor"))) {
        if (textOf(step, "type") == "ByteLevel")
            tokens.isAdded.insert({{"bos", false}, {"eos", false}});
        else if (textOf(step, "type") == "TemplateProcessing")
            followTemplate(step, tokens);
    }
    for (const char* kind : {"bos", "eos", "sep"}) {
        if (const nlohmann::json& stated = memberOf(files.settings, fmt::format("add_{}_token", kind));
            stated.is_boolean())
            tokens.isAdded.emplace(kind, stated.get<bool>());
    }
    if (!files.tokenizer.is_null() && memberOf(files.tokenizer, "post_processor").is_null())
        tokens.isAdded.emplace("bos", false);
    return tokens;
}

void describeChatTemplates(const TokenizerFiles& files, gguf::Container& file)
{
    nlohmann::json stated = memberOf(files.settings, "chat_template");
    if (const std::optional<std::string> text = files.folder.text("chat_template.jinja"))
        stated = *text;
    else if (const nlohmann::json apart = files.folder.json("chat_template.json"); !apart.is_null())
        stated = memberOf(apart, "chat_template");
    if (stated.is_string())
        return file.addText("tokenizer.chat_template", stated.get<std::string>());
    std::map<std::string, std::string> byName;
    for (const nlohmann::json& item : stated) {
        std::string name = textOf(item, "name");
        std::ranges::replace_if(
            name, [](unsigned char letter) { return letter > 127 || std::isalnum(letter) == 0; }, '_');
        byName[name] = textOf(item, "template");
    }
    std::vector<std::string> others;
    for (const auto& [name, text] : byName)
        file.addText(name == "default" ? "tokenizer.chat_template"
                                       : "tokenizer.chat_template." + others.emplace_back(name),
                     text);
    if (!others.empty())
        file.addTexts("tokenizer.chat_templates", others);
}

} // namespace

std::string contentOf(const nlohmann::json& token)
{
    return token.is_string() ? token.get<std::string>() : textOf(token, "content");
}

void describeSpecialTokens(const TokenizerFiles& files, const Config& config, size_t tokens, gguf::Container& file)
{
    SpecialTokens special = readSpecialTokens(files);
    // "seperator" is the format's own spelling.
    for (const auto& [kind, key] : {std::pair("bos", "bos"),
                                    {"eos", "eos"},
                                    {"eot", "eot"},
                                    {"unk", "unknown"},
                                    {"sep", "seperator"},
                                    {"pad", "padding"},
                                    {"mask", "mask"}}) {
        nlohmann::json id = config.firstOf({fmt::format("{}_token_id", kind)});
        for (const nlohmann::json& added : memberOf(files.tokenizer, "added_tokens")) {
            if (contentOf(added) == special.texts[kind] && memberOf(added, "id") < tokens)
                id = memberOf(added, "id");
        }
        if (id.is_number_unsigned() && id < tokens)
            file.addInteger(fmt::format("tokenizer.ggml.{}_token_id", key), id.get<uint32_t>());
    }
    for (const auto& [kind, isAdded] : special.isAdded)
        file.addBool(fmt::format("tokenizer.ggml.add_{}_token", kind), isAdded);
    describeChatTemplates(files, file);
}

} // namespace tierscope::checkpoint
