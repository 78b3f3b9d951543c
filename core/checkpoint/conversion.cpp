#include "checkpoint/conversion.h"

#include "base/text.h"
#include "checkpoint/provenance.h"
#include "checkpoint/renaming.h"
#include "checkpoint/rotary.h"
#include "checkpoint/tokenizer_files.h"

#include <fmt/format.h>

namespace tierscope::checkpoint {
namespace {

constexpr size_t kMostTokens = 2'000'000;

std::vector<KeyRule> sharedKeys()
{
    return {
        {"context_length", KeyRule::Type::Count, {"max_position_embeddings", "n_ctx", "n_positions"}},
        {"feed_forward_length", KeyRule::Type::Count, {"intermediate_size", "n_inner"}},
        {"attention.head_count_kv", KeyRule::Type::Count, {"num_key_value_heads", "num_attention_heads"}},
        {"attention.layer_norm_rms_epsilon", KeyRule::Type::Number, "rms_norm_eps"},
        {"attention.layer_norm_epsilon", KeyRule::Type::Number, {"layer_norm_eps", "layer_norm_epsilon"}},
        {"attention.causal", KeyRule::Type::Flag, "is_causal"},
        {"rope.freq_base", KeyRule::Type::Number, {"rope_theta", "rotary_emb_base"}},
        {"expert_count", KeyRule::Type::Count, {"num_local_experts", "num_experts"}},
        {"expert_used_count", KeyRule::Type::Count, "num_experts_per_tok"},
    };
}

void copyKeys(std::span<const KeyRule> rules, const Config& config, gguf::Container& file)
{
    for (const auto& [key, type, names] : rules) {
        if (!config.has(names))
            continue;
        switch (type) {
        case KeyRule::Type::Count: file.addInteger(file.ownKey(key), config.count(names)); break;
        case KeyRule::Type::Number: file.addFloat(file.ownKey(key), static_cast<float>(config.number(names))); break;
        case KeyRule::Type::Flag: file.addBool(file.ownKey(key), config.flag(names)); break;
        }
    }
}

void describeShape(const Family& family, const Config& config, gguf::Container& file)
{
    file.addInteger(file.ownKey("block_count"), config.layers());
    file.addInteger(file.ownKey("embedding_length"), config.width());
    file.addInteger(file.ownKey("attention.head_count"), config.heads());
    file.addInteger(file.ownKey("attention.key_length"), config.headSize());
    file.addInteger(file.ownKey("attention.value_length"), config.headSize());
    copyKeys(sharedKeys(), config, file);
    copyKeys(family.keys, config, file);
    if (config.firstOf("use_bidirectional_attention") == true && !config.has("is_causal"))
        file.addBool(file.ownKey("attention.causal"), false);
    if (family.architecture == "bert")
        file.addInteger("tokenizer.ggml.token_type_count", config.count("type_vocab_size"));
    describeRotaryScaling(config, file);
}

/// sentence-transformers keeps it in a module of its own.
void describePooling(Folder& folder, gguf::Container& file)
{
    for (const nlohmann::json& module : folder.json("modules.json")) {
        const std::string type = textOf(module, "type");
        if (type.ends_with(".Dense"))
            failOn(folder.location() / "modules.json", "Tierscope does not convert its Dense modules");
        if (!type.ends_with("Pooling"))
            continue;
        const std::filesystem::path name = std::filesystem::path(textOf(module, "path")) / "config.json";
        const nlohmann::json settings = folder.json(name);
        // In the order of llama.cpp's numbers, from 1.
        constexpr std::array modes{std::pair("mean", "pooling_mode_mean_tokens"),
                                   std::pair("cls", "pooling_mode_cls_token"),
                                   std::pair("lasttoken", "pooling_mode_lasttoken")};
        const auto* mode = std::ranges::find_if(modes, [&](const auto& each) {
            return textOf(settings, "pooling_mode") == each.first
                || memberOf(settings, each.second) == nlohmann::json(true);
        });
        if (mode == modes.end())
            failOn(folder.location() / name,
                   settings.is_null() ? "this file is missing" : "llama.cpp has no such pooling");
        return file.addInteger(file.ownKey("pooling_type"), static_cast<uint32_t>(1 + mode - modes.begin()));
    }
}

} // namespace

Conversion convert(const Arrays& arrays, const nlohmann::json& configFile, Folder& folder)
{
    const std::filesystem::path path = folder.location() / "config.json";
    const nlohmann::json& classes = memberOf(configFile, "architectures");
    if (!classes.is_array() || classes.empty() || !classes.front().is_string())
        failOn(path, configFile.is_null() ? "this file is missing" : R"(it has no list of "architectures")");
    const Family* family = familyOf(classes.front().get<std::string>());
    if (!family)
        failOn(path, fmt::format("Tierscope does not know the family of {}", classes.front().get<std::string>()));
    const Config config(configFile, family->defaults, path);

    Conversion result;
    gguf::Container& file = result.file;
    file.setArchitecture(family->architecture);
    describeShape(*family, config, file);
    describePooling(folder, file);
    result.tensors = renameTensors(arrays, *family, config, result.notes);
    if (family->complete)
        family->complete(config, file, result.tensors);

    const Array& embedding = result.tensors.at("token_embd.weight");
    if (const size_t tokens = config.count("vocab_size"); embedding.shape != Shape{tokens, config.width()})
        config.fail(fmt::format("by this the embedding is {} × {}, and in the weights it is {}", tokens, config.width(),
                                formatShape(embedding.shape)));
    if (embedding.rows() > kMostTokens)
        config.fail(fmt::format("it has {} tokens, and the limit is {}", embedding.rows(), kMostTokens));
    const TokenizerFiles tokenizer{folder, folder.json("tokenizer.json"), folder.json("tokenizer_config.json")};
    describeVocabulary(tokenizer, embedding.rows(), file);
    describeSpecialTokens(tokenizer, config, embedding.rows(), file);
    append(result.notes, describeProvenance(folder, file));
    return result;
}

} // namespace tierscope::checkpoint
