// llama.cpp has a name for each pre-tokeniser, and not its pattern. So a name is given only where tokenizer.json has
// exactly the steps that the name stands for in llama.cpp 1.0.0.
#include "checkpoint/tokenizer_files.h"

#include "base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tierscope::checkpoint {
namespace {

constexpr std::string_view kEndings = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";

struct PreTokenizer {
    std::string_view name;
    /// As describeSteps() gives them.
    std::string steps;
    /// Tells apart vocabularies that are split alike.
    std::string_view firstMerge;
};

std::vector<PreTokenizer> knownPreTokenizers()
{
    const auto wordsAndDigits = [](std::string_view digits) { return wordPattern(digits) + "; bytes"; };
    // Qwen3.5 counts combining marks as letters.
    const std::string markedWords = replaced(replaced(wordsAndDigits(R"(\p{N})"), R"(\p{L}+)", R"([\p{L}\p{M}]+)"),
                                             R"([^\s\p{L})", R"([^\s\p{L}\p{M})");
    const auto casedWords = [](std::string_view ending, std::string_view digits) {
        return fmt::format(
            R"({0}{1}*{2}+{3}|{0}{1}+{2}*{3}|{4}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+; bytes)",
            R"([^\r\n\p{L}\p{N}]?)", R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])", R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])", ending,
            digits);
    };
    constexpr std::string_view oneDigit = R"(\p{N})";
    constexpr std::string_view threeDigits = R"(\p{N}{1,3})";
    return {{"gpt-2", "words and bytes"},
            {"olmo", "NFC; words and bytes"},
            {"smollm", "each digit; words and bytes", "Ġ t"},
            {"refact", "each digit; words and bytes"},
            {"qwen2", "NFC; " + wordsAndDigits(oneDigit)},
            {"qwen2", wordsAndDigits(oneDigit)},
            {"llama-bpe", wordsAndDigits(threeDigits) + "; whole words first"},
            {"dbrx", wordsAndDigits(threeDigits)},
            {"tekken", casedWords("", oneDigit) + "; whole words first"},
            {"qwen35", "NFC; " + markedWords},
            {"qwen35", markedWords},
            {"gpt-4o", casedWords(std::string(kEndings) + "?", threeDigits)},
            {"gpt-4o", casedWords(std::string(kEndings) + "?", threeDigits) + "; whole words first"}};
}

std::string describeStep(const nlohmann::json& step)
{
    const std::string type = textOf(step, "type");
    if (type == "ByteLevel" && memberOf(step, "add_prefix_space") == false)
        return memberOf(step, "use_regex") == false ? "bytes" : "words and bytes";
    if (type == "Digits" && memberOf(step, "individual_digits") == true)
        return "each digit";
    // Keeping the matches is the same as dropping all else, where a pattern matches every character.
    const bool keepsMatches = textOf(step, "behavior") == (memberOf(step, "invert") == true ? "Removed" : "Isolated");
    if (const std::string pattern = textOf(memberOf(step, "pattern"), "Regex");
        type == "Split" && keepsMatches && !pattern.empty())
        return pattern;
    return type == "NFC" ? type : step.dump();
}

std::string describeSteps(const nlohmann::json& tokenizer)
{
    std::vector<std::string> steps;
    for (const char* stage : {"normalizer", "pre_tokenizer"})
        std::ranges::transform(stepsOf(memberOf(tokenizer, stage)), std::back_inserter(steps), describeStep);
    if (memberOf(memberOf(tokenizer, "model"), "ignore_merges") == true)
        steps.emplace_back("whole words first");
    return fmt::format("{}", fmt::join(steps, "; "));
}

} // namespace

std::vector<nlohmann::json> stepsOf(const nlohmann::json& stage)
{
    if (textOf(stage, "type") != "Sequence")
        return stage.is_null() ? std::vector<nlohmann::json>() : std::vector<nlohmann::json>(1, stage);
    std::vector<nlohmann::json> steps;
    for (const char* key : {"normalizers", "pretokenizers", "processors"}) {
        for (const nlohmann::json& step : memberOf(stage, key))
            std::ranges::move(stepsOf(step), std::back_inserter(steps));
    }
    return steps;
}

std::string_view preTokenizerOf(const TokenizerFiles& files)
{
    const std::string steps = describeSteps(files.tokenizer);
    const nlohmann::json& merges = memberOf(memberOf(files.tokenizer, "model"), "merges");
    const std::string firstMerge = merges.is_array() && !merges.empty() ? mergeOf(merges.front()) : "";
    for (const PreTokenizer& preTokenizer : knownPreTokenizers()) {
        if (preTokenizer.steps == steps && (preTokenizer.firstMerge.empty() || preTokenizer.firstMerge == firstMerge))
            return preTokenizer.name;
    }
    files.fail("Tierscope does not know llama.cpp's name for its pre-tokeniser", Remedy::SetUpConverter);
}

void requirePlainSplitting(const TokenizerFiles& files)
{
    for (const char* stage : {"normalizer", "pre_tokenizer"}) {
        for (const nlohmann::json& step : stepsOf(memberOf(files.tokenizer, stage))) {
            const std::string type = textOf(step, "type");
            if (type != "Prepend" && type != "Metaspace" && type != "Digits"
                && textOf(memberOf(step, "pattern"), "String") != " ")
                files.fail(fmt::format("llama.cpp's SentencePiece has no step like its {}", type),
                           Remedy::SetUpConverter);
        }
    }
}

std::string wordPattern(std::string_view digits)
{
    return fmt::format(R"({}|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
                       kEndings, digits);
}

std::string mergeOf(const nlohmann::json& merge)
{
    if (merge.is_array() && merge.size() == 2 && merge[0].is_string() && merge[1].is_string())
        return merge[0].get<std::string>() + " " + merge[1].get<std::string>();
    return merge.is_string() ? merge.get<std::string>() : "";
}

} // namespace tierscope::checkpoint
