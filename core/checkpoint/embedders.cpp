#include "checkpoint/embedders.h"

#include "base/text.h"
#include "platform/model_stores.h"

#include <fmt/format.h>
#include <re2/re2.h>

namespace tierscope::checkpoint {
namespace {

/// llama.cpp's numbers.
enum Pooling : uint8_t { Mean = 1, First, Last, Rank };

/// sentence-transformers keeps it in a module of its own.
std::optional<Pooling> poolingOfModules(Folder& folder)
{
    std::optional<Pooling> pooling;
    for (const nlohmann::json& module : folder.json("modules.json")) {
        const std::string type = textOf(module, "type");
        if (type.ends_with(".Dense"))
            failOn(folder.location() / "modules.json", "llama.cpp has no place for its Dense modules in this family");
        if (!type.ends_with("Pooling"))
            continue;
        const std::filesystem::path name = std::filesystem::path(textOf(module, "path")) / "config.json";
        const nlohmann::json settings = folder.json(name);
        std::set<std::string> modes;
        for (const auto& [key, value] : settings.items()) {
            if (key == "pooling_mode" || (key.starts_with("pooling_mode_") && value == true))
                modes.insert(value.is_string() ? "pooling_mode_" + value.get<std::string>() : key);
        }
        const auto is = [&](const char* mode) {
            return modes.size() == 1 && modes.begin()->starts_with(std::string("pooling_mode_") + mode);
        };
        if (is("mean_sqrt") || (!is("mean") && !is("cls") && !is("lasttoken")))
            failOn(folder.location() / name,
                   settings.is_null() ? "this file is missing" : "llama.cpp has no such pooling");
        pooling = is("mean") ? Mean : is("cls") ? First : Last;
    }
    return pooling;
}

} // namespace

bool describePooling(Folder& folder, ConvertedFile& file)
{
    std::optional<Pooling> pooling = poolingOfModules(folder);
    if (const std::string stated = pooling ? "" : textOf(folder.json("embedding_config.json"), "pooling");
        !stated.empty()) {
        if (stated != "last_token" && stated != "mean" && stated != "cls")
            failOn(folder.location() / "embedding_config.json", "llama.cpp has no such pooling");
        pooling = stated == "mean" ? Mean : stated == "cls" ? First : Last;
    }
    if (pooling)
        file.setCount("pooling_type", *pooling);
    return pooling.has_value();
}

bool isQwenReranker(const Checkpoint& checkpoint)
{
    static const RE2 name("(?i)qwen3-(vl-)?reranker");
    // Its heading, or the model that it was tuned from.
    static const RE2 card(R"((?im)^(# |base_model:\s*(- )?[\w.-]+/)qwen3-(vl-)?reranker)", RE2::Latin1);
    const std::filesystem::path config = checkpoint.folder.location() / "config.json";
    const std::string folderName =
        std::filesystem::absolute(config).lexically_normal().parent_path().filename().string();
    const InputFilePtr readme = checkpoint.folder.find("README.md");
    constexpr size_t cardBytes = 1 << 16;
    return RE2::PartialMatch(
               fmt::format("{} {} {}", folderName, repositoryOf(config), textOf(checkpoint.config, "_name_or_path")),
               name)
        || (readme && RE2::PartialMatch(decodeText(readme->head(cardBytes)), card));
}

void makeReranker(const TokenizerFiles& files, const Tokens& tokens, ConvertedFile& file)
{
    const std::optional<uint32_t> yes = tokens.idOf("yes");
    const std::optional<uint32_t> no = tokens.idOf("no");
    if (!yes || !no)
        files.fail(R"(a reranker needs the tokens "yes" and "no")");
    auto own = file.tensors.extract("output.weight");
    const Array& head = own ? own.mapped() : file.tensors.at("token_embd.weight");
    file.tensors["cls.output.weight"] =
        withRows(head, {2, head.columns()}, [rows = std::array{*yes, *no}](size_t row) { return rows.at(row); });
    file.setCount("pooling_type", Rank);
    file.keys.addTexts(file.keys.ownKey("classifier.output_labels"), {"yes", "no"});
    // The prompt that it was trained with.
    file.keys.addText(
        "tokenizer.chat_template.rerank",
        "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the "
        "Instruct provided. Note that the answer can only be \"yes\" or \"no\".<|im_end|>\n"
        "<|im_start|>user\n<Instruct>: Given a web search query, retrieve relevant passages that answer "
        "the query\n<Query>: {query}\n<Document>: {document}<|im_end|>\n"
        "<|im_start|>assistant\n<think>\n\n</think>\n\n");
    file.keys.addTexts("tokenizer.chat_templates", {"rerank"});
}

} // namespace tierscope::checkpoint
