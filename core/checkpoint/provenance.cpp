#include "checkpoint/provenance.h"

#include "base/glob.h"
#include "base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <yaml-cpp/yaml.h>

namespace tierscope::checkpoint {
namespace {

constexpr size_t kMostCardBytes = 1'000'000;

/// The YAML between two lines of dashes at the top of README.md.
YAML::Node readCard(Folder& folder)
{
    const std::string text = folder.text("README.md").value_or("");
    const std::vector<std::string_view> lines = linesOf(trimmed(text));
    const auto isRule = [](std::string_view line) { return trimmed(line) == "---"; };
    if (lines.empty() || !isRule(lines.front()))
        return {};
    const std::string card =
        fmt::format("{}", fmt::join(lines.begin() + 1, std::find_if(lines.begin() + 1, lines.end(), isRule), "\n"));
    if (card.size() > kMostCardBytes)
        failOn(folder.location() / "README.md",
               fmt::format("its model card is larger than the limit of {}", formatBytes(kMostCardBytes)));
    try {
        return YAML::Load(card);
    } catch (const YAML::Exception& error) {
        failOn(folder.location() / "README.md",
               fmt::format("line {} of its model card is not YAML ({})", error.mark.line + 2, error.msg));
    }
}

/// A card gives one word or a list of them. Aliases let a small card list a long one very many times.
std::vector<std::string> wordsAt(const YAML::Node& card, const char* key)
{
    std::vector<std::string> words;
    if (!card.IsMap() || !card[key])
        return words;
    const YAML::Node value = card[key];
    if (value.IsScalar())
        return {value.Scalar()};
    size_t bytes = 0;
    for (size_t index = 0; value.IsSequence() && index < value.size(); ++index) {
        if (!value[index].IsScalar())
            continue;
        bytes += words.emplace_back(value[index].Scalar()).size() + 1;
        if (bytes > kMostCardBytes)
            failOn("README.md",
                   fmt::format(R"(its model card's "{}" is larger than the limit of {})", key,
                               formatBytes(kMostCardBytes)));
    }
    return words;
}

void describeCard(Folder& folder, gguf::Container& file)
{
    const YAML::Node card = readCard(folder);
    for (const auto& [key, name] : {std::pair("general.license", "license"),
                                    {"general.license.name", "license_name"},
                                    {"general.license.link", "license_link"}}) {
        if (const std::vector<std::string> words = wordsAt(card, name); !words.empty())
            file.addText(key, fmt::format("{}", fmt::join(words, ",")));
    }
    for (const auto& [key, name] : {std::pair("general.languages", "language"), {"general.tags", "tags"}}) {
        if (const std::vector<std::string> words = wordsAt(card, name); !words.empty())
            file.addTexts(key, words);
    }
    const std::vector<std::string> bases = wordsAt(card, "base_model");
    if (!bases.empty())
        file.addInteger("general.base_model.count", static_cast<uint32_t>(bases.size()));
    for (size_t index = 0; index < bases.size(); ++index) {
        const std::string& base = bases[index];
        const auto add = [&](const char* part, const std::string& text) {
            file.addText(fmt::format("general.base_model.{}.{}", index, part), text);
        };
        add("name", base.substr(base.rfind('/') + 1));
        if (std::ranges::count(base, '/') == 1 && !globMatches("*[!A-Za-z0-9._/-]*", base) && !base.starts_with('.')) {
            add("organization", base.substr(0, base.find('/')));
            add("repo_url", "https://huggingface.co/" + base);
        }
    }
}

} // namespace

void describeSampling(const nlohmann::json& settings, gguf::Container& file)
{
    if (const nlohmann::json& count = memberOf(settings, "top_k"); count.is_number_unsigned() && count < INT32_MAX)
        file.addInteger("general.sampling.top_k", count.get<uint32_t>());
    for (const auto& [key, name] : {std::pair("top_p", "top_p"),
                                    {"min_p", "min_p"},
                                    {"temp", "temperature"},
                                    {"penalty_repeat", "repetition_penalty"}}) {
        if (const nlohmann::json& value = memberOf(settings, name); value.is_number() && value >= 0 && value < 1000)
            file.addFloat(std::string("general.sampling.") + key, value.get<float>());
    }
}

std::vector<std::string> describeProvenance(Folder& folder, gguf::Container& file)
try {
    describeCard(folder, file);
    return {};
} catch (const ReadError&) {
    throw;
} catch (const Error& error) {
    return {fmt::format("An export will have no licence or base model. {}", error.what())};
}

} // namespace tierscope::checkpoint
