#include "base/text.h"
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
    // transformers 5 saves no other record that there is none.
    tokens.isAdded["bos"] = !first.empty();
    if (!first.empty())
        tokens.texts["bos"] = first;
    if (!last.empty()) {
        if (last != tokens.texts["eos"])
            tokens.texts["eot"] = std::exchange(tokens.texts["eos"], last);
    }
    tokens.isAdded["eos"] = !last.empty();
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

/// By name.
std::map<std::string, std::string> readChatTemplates(const TokenizerFiles& files)
{
    nlohmann::json stated = memberOf(files.settings, "chat_template");
    if (const std::optional<std::string> text = files.folder.text("chat_template.jinja"))
        stated = *text;
    else if (const nlohmann::json apart = files.folder.json("chat_template.json"); !apart.is_null())
        stated = memberOf(apart, "chat_template");
    std::map<std::string, std::string> byName;
    const auto add = [&](std::string name, const std::string& text) {
        std::ranges::replace_if(
            name, [](unsigned char letter) { return letter > 127 || std::isalnum(letter) == 0; }, '_');
        byName[name] = text;
    };
    for (const nlohmann::json& item : stated)
        item.is_string() ? add("default", item.get<std::string>())
                         : add(textOf(item, "name"), textOf(item, "template"));
    for (const std::filesystem::path& name : files.folder.namesIn("additional_chat_templates")) {
        if (name.extension() == ".jinja")
            add(name.stem().string(), files.folder.text(name).value_or(""));
    }
    return byName;
}

void describeChatTemplates(const std::map<std::string, std::string>& byName, gguf::Container& file)
{
    std::vector<std::string> others;
    for (const auto& [name, text] : byName)
        file.addText(name == "default" ? "tokenizer.chat_template"
                                       : "tokenizer.chat_template." + others.emplace_back(name),
                     text);
    if (!others.empty())
        file.addTexts("tokenizer.chat_templates", others);
}

/// Returns a note on those that the model can do without.
std::vector<std::string> checkPastEmbedding(const TokenizerFiles& files, const Tokens& tokens, SpecialTokens& special,
                                            const std::map<std::string, std::string>& templates)
{
    std::vector<std::string> needed;
    std::vector<std::string> spare;
    for (const std::string& token : tokens.pastEmbedding) {
        const bool isInTemplate =
            std::ranges::any_of(templates, [&](const auto& each) { return contains(each.second, token); });
        // Gemma's text models list an image token that they have no row for.
        const bool isUnused = token == special.texts["pad"] || contains(lowerCase(token), "image");
        if (token == special.texts["eos"] || token == special.texts["bos"] || (isInTemplate && !isUnused))
            needed.push_back(token);
        else if (!isUnused)
            spare.push_back(printable(token));
    }
    if (!needed.empty())
        files.fail(
            fmt::format("the embedding has no rows for {}, which the chat template or the start or end of a text "
                        "needs, so it was not resized when they were added",
                        listOf(needed)));
    if (spare.empty())
        return {};
    return {fmt::format("The embedding has no rows for the added tokens {}, so an export lacks them.", listOf(spare))};
}

/// llama.cpp stops at these whatever the file says.
bool isKnownEnding(std::string_view token)
{
    constexpr std::array known{
        "</s>",       "<eos>",      "<|end|>",       "<|endoftext|>",      "<|end_of_text|>", "<|im_end|>",
        "<|eot_id|>", "<|eom_id|>", "<end_of_turn>", "<end_of_utterance>", "<turn|>",         "<|tool_response>",
        "<|return|>", "<|call|>"};
    return std::ranges::count(known, token) > 0;
}

/// Generation stops at any of a list, and GGUF has keys for three.
std::vector<std::string> placeEndings(const nlohmann::json& list, const Tokens& tokens,
                                      std::map<std::string, uint32_t>& ids)
{
    std::vector<std::string> lost;
    for (const nlohmann::json& each : list) {
        if (!each.is_number_unsigned() || each >= tokens.texts.size())
            continue;
        const auto id = each.get<uint32_t>();
        const auto place = [&](const char* kind) { return ids.emplace(kind, id).first->second == id; };
        if (!place("eos") && !isKnownEnding(tokens.texts[id]) && !place("eot") && !place("eom"))
            lost.push_back(printable(tokens.texts[id]));
    }
    if (lost.empty())
        return {};
    return {fmt::format("GGUF names three tokens that end a reply, so llama.cpp will not stop at {}.", listOf(lost))};
}

} // namespace

std::vector<std::string> describeSpecialTokens(const TokenizerFiles& files, const Tokens& tokens,
                                               const TokenSettings& settings, gguf::Container& file)
{
    SpecialTokens special = readSpecialTokens(files);
    const std::map<std::string, std::string> templates = readChatTemplates(files);
    std::vector<std::string> notes = checkPastEmbedding(files, tokens, special, templates);
    const auto statedId = [&](const std::string& kind) -> const nlohmann::json& {
        const std::string key = kind + "_token_id";
        return (settings.whole.has({key}) ? settings.whole : settings.text).firstOf({key});
    };
    std::map<std::string, uint32_t> ids;
    for (const char* kind : {"bos", "eos", "eot", "unk", "sep", "pad", "mask"}) {
        if (const std::optional<uint32_t> id = tokens.idOf(special.texts[kind]))
            ids[kind] = *id;
        else if (const nlohmann::json& stated = statedId(kind);
                 stated.is_number_unsigned() && stated < tokens.texts.size())
            ids[kind] = stated.get<uint32_t>();
    }
    if (settings.writesText) {
        const nlohmann::json& endings = memberOf(settings.generation, "eos_token_id");
        const nlohmann::json& stated = endings.is_null() ? statedId("eos") : endings;
        // Iterating gives a lone number itself, and nothing for null.
        if (!std::all_of(stated.begin(), stated.end(), [](const nlohmann::json& id) { return id.is_number_integer(); }))
            failOn(files.folder.location() / (endings.is_null() ? "config.json" : "generation_config.json"),
                   fmt::format(R"("eos_token_id" is {}, and must be whole numbers)", printable(stated.dump())));
        append(notes, placeEndings(stated, tokens, ids));
        if (special.isAdded.contains("eos") && std::exchange(special.isAdded["eos"], false))
            notes.emplace_back("The tokenizer was saved with add_eos_token on, as for training. An export has it off, "
                               "since a prompt that ends in the end token cannot be continued.");
    }
    // "seperator" is the format's own spelling.
    static const std::map<std::string, std::string> longNames{
        {"unk", "unknown"}, {"sep", "seperator"}, {"pad", "padding"}};
    for (const auto& [kind, id] : ids)
        file.addInteger(fmt::format("tokenizer.ggml.{}_token_id", longNames.contains(kind) ? longNames.at(kind) : kind),
                        id);
    for (const auto& [kind, isAdded] : special.isAdded)
        file.addBool(fmt::format("tokenizer.ggml.add_{}_token", kind), isAdded);
    describeChatTemplates(templates, file);
    return notes;
}

} // namespace tierscope::checkpoint
