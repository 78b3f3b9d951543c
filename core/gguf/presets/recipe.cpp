#include "gguf/presets/recipe.h"

#include "base/text.h"
#include "gguf/write/gguf_target.h"
#include "storage/json_file.h"

#include <fmt/format.h>

#include <regex>
#include <utility>

namespace tierscope::gguf {
namespace {

/// std::regex recurses once for each character.
constexpr size_t kMostRegexBytes = 2000;

const std::string& rawNameOf(const Model& model, size_t index)
{
    return dynamic_cast<const GgufTarget&>(model.target()).rawName(index);
}

bool isPlainInPattern(char letter)
{
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '_';
}

/// Capitals, spaces and equals signs survive llama-quantize's parsing only as \xNN.
std::string exactPattern(std::string_view name)
{
    std::string pattern = "^";
    for (const char letter : name) {
        if (isPlainInPattern(letter))
            pattern += letter;
        else
            pattern += letter == '.' ? "\\." : fmt::format("\\x{:02x}", static_cast<uint8_t>(letter));
    }
    return pattern + '$';
}

std::string whyInexpressible(const Tensor& tensor, const Tier& tier, const Plan& plan, size_t index)
{
    const Codec::TensorScale scale = tier.codec()->traits().tensorScale;
    if (!tensor.isAdjustable())
        return "llama-quantize never converts it";
    if (scale == Codec::TensorScale::Stored)
        return "llama-quantize writes NVFP4 without its second scale, which loses small weights";
    if (scale == Codec::TensorScale::Folded)
        return "llama-quantize writes TQ1_0 by another rule than ternary's";
    const bool isExempt = tensor.name == "token_embd.weight" || tensor.name == "output.weight";
    if (tier.isGrid() && tier.name != "IQ3_S" && !isExempt && plan.options.importanceRow(index, 0).empty())
        return fmt::format("llama-quantize refuses {} without an importance matrix", tier.name);
    return {};
}

struct RecipeItem {
    std::string text;
    std::string pattern;
    const Tier* tier = nullptr;
    /// Absent for a pattern that spells out one name, as exported ones do.
    std::optional<std::regex> regex;
    bool isUsed = false;
};

bool spellsOneName(std::string_view pattern)
{
    std::string name(pattern.substr(1, pattern.size() - 2));
    std::erase(name, '\\');
    return exactPattern(name) == pattern;
}

RecipeItem parseItem(const std::string& text, const std::filesystem::path& path, size_t line)
{
    const size_t equals = text.rfind('=');
    if (equals == std::string::npos || equals == 0)
        failOn(path, fmt::format("line {} has \"{}\", which is not of the form PATTERN=TYPE", line, text));
    RecipeItem item{text, lowerCase(text.substr(0, equals)), ggufFormat().findTier(text.substr(equals + 1))};
    if (!item.tier)
        failOn(path,
               fmt::format("line {} names \"{}\", which is not a tensor type such as q4_K or q8_0", line,
                           text.substr(equals + 1)));
    if (item.pattern.size() > kMostRegexBytes)
        failOn(path, fmt::format("line {} has a pattern of more than {} bytes", line, kMostRegexBytes));
    try {
        if (!spellsOneName(item.pattern))
            item.regex.emplace(item.pattern);
    } catch (const std::regex_error&) {
        failOn(path, fmt::format("line {} has \"{}\", which is not a valid regular expression", line, item.pattern));
    }
    return item;
}

std::vector<RecipeItem> parseItems(const Model& model, const std::filesystem::path& path)
{
    const std::string text = readTextFile(path);
    const bool isCommand = std::ranges::any_of(linesOf(text), [](std::string_view line) {
        return contains(line.substr(0, line.find('#')), "llama-quantize");
    });
    const std::string outputName = model.source().find("output.weight") ? "output.weight" : "token_embd.weight";
    std::vector<RecipeItem> items;
    std::string option;
    size_t line = 0;
    for (const std::string_view each : linesOf(text)) {
        ++line;
        for (const std::string& word : wordsOf(each)) {
            if (word.starts_with('#'))
                break;
            if (word == "\\")
                continue;
            const std::string before = std::exchange(option, word.starts_with("--") ? word : "");
            // These two beat every pattern.
            if (before == "--token-embedding-type")
                items.insert(items.begin(), parseItem(exactPattern("token_embd.weight") + "=" + word, path, line));
            else if (before == "--output-tensor-type")
                items.insert(std::ranges::find_if(items, [](const RecipeItem& item) { return item.regex.has_value(); }),
                             parseItem(exactPattern(outputName) + "=" + word, path, line));
            else if (option.empty() && (!isCommand || before == "--tensor-type"))
                items.push_back(parseItem(word, path, line));
        }
    }
    if (items.empty())
        failOn(path, "it holds no item of the form PATTERN=TYPE");
    return items;
}

} // namespace

Recipe recipeOf(const Model& model, const Plan& plan, const std::filesystem::path& recipeFile,
                const std::filesystem::path& output)
{
    Recipe recipe;
    bool requantises = false;
    for (const size_t index : readingOrder(model.tensors())) {
        const Tensor& tensor = model.tensors()[index];
        const Tier* encoded = model.target().encodedTier(index, plan);
        if (const std::string why = encoded ? whyInexpressible(tensor, *encoded, plan, index) : ""; !why.empty())
            recipe.inexpressible.emplace_back(index, why);
        // Every tensor is named, since those left to the preset would follow its layer counters.
        if (const Tier* tier = encoded ? encoded : tensor.tier;
            tier && tensor.extents.rows > 1 && (tensor.isAdjustable() || !tensor.isDecodable()))
            recipe.text += fmt::format("{}={}\n", exactPattern(rawNameOf(model, index)),
                                       lowerCase(ggufFormat().tierOfType(tier->typeId)->name));
        requantises |= encoded && tensor.isQuantised();
    }
    const auto quoted = [](const std::filesystem::path& path) {
        return shellQuoted(path.string().starts_with('-') ? "./" + path.string() : path.string());
    };
    const Importance* importance = plan.options.importance.get();
    recipe.command =
        fmt::format("llama-quantize {}{}--tensor-type-file {} {} {} Q8_0", requantises ? "--allow-requantize " : "",
                    importance ? "--imatrix " + quoted(importance->file()->location()) + " " : "", quoted(recipeFile),
                    quoted(model.source().mainFile()), quoted(output));
    recipe.notes.emplace_back(
        "llama-quantize rounds with its own encoders, so the types are the same and the errors differ a little.");
    if (model.target().traits().alignment != kUsualAlignment)
        recipe.notes.push_back(fmt::format(
            "The model has an alignment of {}, from which llama-quantize writes a file that cannot be loaded.",
            model.target().traits().alignment));
    return recipe;
}

RecipeChoices readRecipe(const Model& model, const std::filesystem::path& path, const PlanOptions& options)
{
    std::vector<RecipeItem> items = parseItems(model, path);
    RecipeChoices result{std::vector<PresetChoice>(model.tensors().size())};
    for (size_t index = 0; index < result.choices.size(); ++index) {
        if (!model.tensors()[index].isAdjustable())
            continue;
        const std::string& name = rawNameOf(model, index);
        const std::string exact = exactPattern(name);
        const auto item = std::ranges::find_if(items, [&](const RecipeItem& each) {
            return each.pattern == exact
                || (each.regex && name.size() <= kMostRegexBytes && std::regex_search(name, *each.regex));
        });
        if (item == items.end())
            continue;
        item->isUsed = true;
        PresetChoice& choice = result.choices[index] = {item->tier, item->tier,
                                                        model.target().offer(index, *item->tier, options).unavailable};
        // llama-quantize falls back for the length of a row, and for nothing else.
        if (!choice.why.empty()
            && model.tensors()[index].extents.columns % item->tier->codec()->traits().columnMultiple == 0)
            choice.tier = nullptr;
        while (choice.tier && !model.target().offer(index, *choice.tier, options).isAvailable())
            choice.tier = &fallbackOf(*choice.tier);
    }
    for (const RecipeItem& item : items) {
        if (!item.isUsed)
            result.idle.push_back(printable(item.text));
    }
    if (result.idle.size() == items.size())
        failOn(path,
               fmt::format("none of its patterns matches a tensor of {} that can be quantised", model.source().name()));
    return result;
}

} // namespace tierscope::gguf
