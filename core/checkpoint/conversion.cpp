#include "checkpoint/conversion.h"

#include "base/built_in.h"
#include "base/text.h"
#include "checkpoint/embedders.h"
#include "checkpoint/families.h"
#include "checkpoint/projectors.h"
#include "checkpoint/provenance.h"

#include <fmt/format.h>

namespace tierscope::checkpoint {
namespace {

constexpr size_t kMostTokens = 2'000'000;

using Family = void (*)(TextModel&);

/// By how a type in model_types.json starts. The first match wins.
Family familyOf(std::string_view type)
{
    constexpr auto families = std::to_array<std::pair<std::string_view, Family>>({{"qwen3_5", convertQwen35},
                                                                                  {"qwen", convertQwen},
                                                                                  {"gemma4", convertGemma4},
                                                                                  {"gemma", convertGemma},
                                                                                  {"phi3", convertPhi3},
                                                                                  {"gpt_oss", convertGptOss},
                                                                                  {"gpt2", convertGpt2},
                                                                                  {"gpt_neox", convertNeox},
                                                                                  {"bert", convertBert},
                                                                                  {"", convertLlama}});
    return std::ranges::find_if(families, [&](const auto& family) { return type.starts_with(family.first); })->second;
}

Config configOf(const Checkpoint& checkpoint)
{
    const std::filesystem::path path = checkpoint.folder.location() / "config.json";
    const std::string className = classOf(checkpoint.config);
    if (className.empty())
        failOn(path, checkpoint.config.is_null() ? "this file is missing" : R"(it has no list of "architectures")");
    std::optional<Config> config = Config::of(checkpoint.config, path);
    if (!config && !upstreamClassOf(className))
        failOn(path, fmt::format("neither Tierscope nor llama.cpp 1.0.0 knows the family of {}", className));
    if (!config)
        failOn(path, fmt::format("Tierscope does not itself convert the family of {}", className),
               Remedy::SetUpConverter);
    if (checkpoint.folder.holds("hadamard_packing.json"))
        failOn(checkpoint.folder.location() / "hadamard_packing.json",
               "the weights are rotated, and Tierscope does not itself write the rotation", Remedy::SetUpConverter);
    return *config;
}

void addProjector(const Config& whole, Arrays arrays, Folder& folder, const Tokens& tokens, Conversion& result)
try {
    const auto embeddingOf = [&](const std::string& token) {
        const std::optional<uint32_t> id = tokens.idOf(token);
        if (!id)
            failOn(folder.location() / "tokenizer.json", fmt::format("the vision tower needs the token {}", token));
        return itemOf(result.model.tensors.at("token_embd.weight"), *id);
    };
    result.projector = convertProjector(whole, std::move(arrays), folder, embeddingOf);
} catch (const ReadError&) {
    throw;
} catch (const Error& error) {
    result.whyNoProjector = error.what();
}

} // namespace

std::optional<UpstreamClass> upstreamClassOf(std::string_view className)
{
    for (const std::string_view line : linesOf(upstreamClasses())) {
        if (line.substr(0, line.find('+')) == className)
            return UpstreamClass{line.ends_with('+')};
    }
    return std::nullopt;
}

Conversion convert(const Checkpoint& checkpoint)
{
    const Config whole = configOf(checkpoint);
    const Config text = whole.hasParts() ? whole.part("text_config") : whole;
    if (text.count("vocab_size") > kMostTokens)
        text.fail(fmt::format("it has {} tokens, and the limit is {}", text.count("vocab_size"), kMostTokens));

    Conversion result;
    ConvertedFile& file = result.model;
    TensorMap tensors(checkpoint.arrays);
    Arrays encoders = whole.hasParts() ? removeEncoders(tensors) : Arrays();
    TextModel model(whole, text, tensors, result);
    familyOf(text.type())(model);
    tensors.check(text);

    const TokenizerFiles tokenizer(checkpoint.tokenizerFolder, text.type());
    const Tokens tokens = describeVocabulary(tokenizer, model.vocabulary.value, file.keys, result.notes);
    const bool isReranker = (text.type() == "qwen3" || text.type() == "qwen3_vl_text") && isQwenReranker(checkpoint);
    const bool isPooled = !isReranker && describePooling(checkpoint.folder, file);
    const bool isEncoder = text.type() == "bert" || text.firstOf("is_causal") == false || model.isHeadless();
    Folder& generationFolder =
        checkpoint.cardFolder.holds("generation_config.json") ? checkpoint.cardFolder : checkpoint.folder;
    const TokenSettings settings{whole, text, generationFolder.json("generation_config.json"),
                                 !isReranker && !isPooled && !isEncoder};
    append(result.notes, describeSpecialTokens(tokenizer, tokens, settings, file.keys));
    if (isReranker)
        makeReranker(tokenizer, tokens, file);
    describeSampling(settings.generation, file.keys);
    append(result.notes, describeProvenance(checkpoint.cardFolder, file.keys));

    if (!encoders.empty())
        addProjector(whole, std::move(encoders), checkpoint.folder, tokens, result);
    else if (whole.hasParts())
        result.notes.emplace_back("This model was saved without its vision tower, so an export has no projector.");
    if (result.projector) {
        describeSampling(settings.generation, result.projector->keys);
        describeProvenance(checkpoint.cardFolder, result.projector->keys);
    }
    return result;
}

} // namespace tierscope::checkpoint
