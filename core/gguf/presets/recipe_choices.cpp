#include "gguf/presets/recipe_choices.h"

#include "base/pattern.h"
#include "base/text.h"
#include "gguf/presets/preset_rules.h"
#include "gguf/presets/recipe.h"

#include <fmt/format.h>

#include <charconv>

namespace tierscope::gguf {
namespace {

constexpr size_t kMostPatternBytes = 10'000;
constexpr std::string_view kOutputTensor = "output.weight";
constexpr std::string_view kLayerEmbeddings = "per_layer_token_embd.weight";

bool isTokenEmbedding(std::string_view name)
{
    return name == "token_embd.weight" || name == kLayerEmbeddings;
}

/// The name that a pattern spells out, as exported ones do. A look-up for each keeps a large model's recipe fast.
std::optional<std::string> nameSpeltBy(std::string_view pattern)
{
    std::string name;
    for (size_t at = 1; at + 1 < pattern.size(); ++at) {
        if (uint8_t byte = 0; pattern.substr(at, 2) == "\\x" && at + 4 < pattern.size()) {
            std::from_chars(&pattern[at + 2], &pattern[at + 4], byte, 16);
            name += static_cast<char>(byte);
            at += 3;
        } else if (pattern[at] != '\\') {
            name += pattern[at];
        }
    }
    return exactPattern(name) == pattern ? std::optional(name) : std::nullopt;
}

/// For each tensor that can be quantised, the first item that matches it.
std::vector<const RecipeItem*> matchItems(const Model& model, const RecipeFile& recipe)
{
    std::unordered_multimap<std::string_view, size_t> unmatched;
    for (size_t index = 0; index < model.tensors().size(); ++index) {
        if (model.tensors()[index].isAdjustable())
            unmatched.emplace(rawNameOf(model, index), index);
    }
    std::vector<const RecipeItem*> matches(model.tensors().size());
    for (const RecipeItem& item : recipe.items) {
        const std::filesystem::path& path = recipe.paths[item.file];
        if (const auto name = nameSpeltBy(item.pattern)) {
            for (auto [next, end] = unmatched.equal_range(*name); next != end; next = unmatched.erase(next))
                matches[next->second] = &item;
            continue;
        }
        if (item.pattern.size() > kMostPatternBytes)
            failOn(path, fmt::format("line {} has a pattern of more than {} bytes", item.line, kMostPatternBytes));
        const auto pattern = Pattern::compile(item.pattern);
        if (!pattern)
            failOn(path,
                   fmt::format("line {} has \"{}\", which is not a valid regular expression", item.line, item.pattern));
        std::erase_if(unmatched, [&](const auto& entry) {
            const std::optional<bool> isFound = pattern->isFoundIn(entry.first);
            if (!isFound)
                failOn(path,
                       fmt::format("line {} has \"{}\", which takes too many steps to try on tensor {}, so write it "
                                   "without a repeat inside a repeat",
                                   item.line, item.pattern, model.tensors()[entry.second].id));
            matches[entry.second] = *isFound ? &item : nullptr;
            return *isFound;
        });
    }
    return matches;
}

class RecipeChooser {
public:
    RecipeChooser(const Model& model, const RecipeFile& recipe, const PlanOptions& options)
        : m_model(model)
        , m_recipe(recipe)
        , m_options(options)
        , m_base(recipe.type ? model.format().findTier(recipe.type->base) : nullptr)
        , m_quantises(!recipe.type || (m_base && !m_base->codec()->traits().isFloat))
        , m_isPure(recipe.isPure && recipe.type)
        , m_isTied(!model.source().find(std::string(kOutputTensor)))
        , m_result{std::vector<std::optional<PresetChoice>>(model.tensors().size())}
    {
    }

    RecipeChoices choose()
    {
        if (m_recipe.type && !m_base)
            passOver("any type that the command names", "COPY changes no tensor", namesAnyType());
        else
            chooseNamed();
        if (m_recipe.type)
            chooseRest(*m_recipe.type);
        passOver("--pure", "no type of the command's is in use", m_recipe.isPure && !m_recipe.type);
        return std::move(m_result);
    }

private:
    bool namesAnyType() const { return !m_recipe.items.empty() || m_recipe.embedding || m_recipe.output; }

    void passOver(std::string_view words, std::string_view why, bool condition)
    {
        if (condition)
            m_result.remarks.push_back(fmt::format("{} is passed over, since {}", words, why));
    }

    PresetChoice choiceOf(size_t index, const Tier& tier) const
    {
        const Target& target = m_model.target();
        PresetChoice choice{&tier, &tier, target.offer(index, tier, m_options).unavailable};
        // llama-quantize falls back for the length of a row, and for nothing else.
        if (!choice.why.empty()
            && m_model.tensors()[index].extents.columns % tier.codec()->traits().columnMultiple == 0)
            choice.tier = nullptr;
        while (choice.tier && !target.offer(index, *choice.tier, m_options).isAvailable())
            choice.tier = &fallbackOf(*choice.tier);
        return choice;
    }

    /// The flags for the output and the embeddings beat the patterns, but for two cases.
    void chooseNamed()
    {
        const std::vector<const RecipeItem*> matches = matchItems(m_model, m_recipe);
        std::vector<bool> isUsed(m_recipe.items.size());
        bool usesEmbedding = false;
        bool usesOutput = false;
        bool leavesOutput = false;
        for (size_t index = 0; index < matches.size(); ++index) {
            const Tensor& tensor = m_model.tensors()[index];
            if (!tensor.isAdjustable())
                continue;
            const bool isEmbedding = isTokenEmbedding(tensor.name);
            const bool standsForOutput = isEmbedding && m_isTied && m_quantises && !m_isPure && !matches[index];
            std::optional<PresetChoice>& choice = m_result.choices[index];
            if (tensor.name == kOutputTensor && m_recipe.leavesOutput) {
                leavesOutput = true;
                choice.emplace();
            } else if (isEmbedding && m_recipe.embedding && !(tensor.name == kLayerEmbeddings && matches[index])) {
                usesEmbedding = true;
                choice = choiceOf(index, *m_recipe.embedding);
            } else if (m_recipe.output && (tensor.name == kOutputTensor || standsForOutput)) {
                usesOutput = true;
                choice = choiceOf(index, *m_recipe.output);
            } else if (matches[index] && m_quantises) {
                isUsed[static_cast<size_t>(matches[index] - m_recipe.items.data())] = true;
                choice = choiceOf(index, *matches[index]->tier);
            }
        }
        for (size_t item = 0; item < isUsed.size(); ++item) {
            if (!isUsed[item])
                m_result.idle.push_back(printable(m_recipe.items[item].text));
        }
        passOver("each --tensor-type", "llama-quantize heeds none with a type of floats",
                 !m_quantises && !m_recipe.items.empty());
        passOver("--token-embedding-type", "it decides no tensor", m_recipe.embedding && !usesEmbedding);
        passOver("--output-tensor-type", "it decides no tensor", m_recipe.output && !usesOutput);
        passOver("--leave-output-tensor", "the model has no output.weight to quantise",
                 m_recipe.leavesOutput && !leavesOutput);
    }

    void chooseRest(const CommandType& type)
    {
        const auto presets = m_model.target().presets();
        const auto preset = std::ranges::find(presets, type.name, &Preset::name);
        std::vector<PresetChoice> usual(m_result.choices.size());
        if (preset != presets.end() && !m_isPure) {
            m_result.preset = &*preset;
            usual = m_model.target().choose(*preset, m_options);
            shiftCounters(type, usual);
        } else if (m_base) {
            for (size_t index = 0; index < usual.size(); ++index) {
                if (m_model.tensors()[index].isAdjustable())
                    usual[index] = choiceOf(index, tierWithoutPreset(type, index));
            }
            if (m_quantises && !m_isPure && type.experts.empty())
                m_result.remarks.push_back(
                    fmt::format("there is no preset {} here, so it stands for {}, with {} for the output; "
                                "llama-quantize may give some tensors other types",
                                type.name, m_base->name, type.output));
        }
        for (size_t index = 0; index < usual.size(); ++index) {
            if (!m_result.choices[index])
                m_result.choices[index] = std::move(usual[index]);
        }
    }

    const Tier& tierWithoutPreset(const CommandType& type, size_t index) const
    {
        const Tensor& tensor = m_model.tensors()[index];
        const auto tier = [&](std::string_view name) -> const Tier& {
            return name.empty() ? *m_base : m_model.format().tierNamed(name);
        };
        if (m_isPure)
            return *m_base;
        if (tensor.name == kOutputTensor || (m_isTied && isTokenEmbedding(tensor.name)))
            return tier(type.output);
        if (!type.experts.empty())
            return tier(contains(tensor.name, "_exps.") || contains(tensor.name, "_chexps.") ? type.experts : "Q8_0");
        return tier(isTokenEmbedding(tensor.name) ? type.embedding : "");
    }

    /// llama-quantize tells a layer by counting the value and down matrices that its preset has decided. So each that
    /// a pattern takes hands its place on to the next.
    void shiftCounters(const CommandType& type, std::vector<PresetChoice>& usual) const
    {
        const std::vector<Tensor>& tensors = m_model.tensors();
        std::vector<size_t> values;
        std::vector<size_t> downs;
        for (size_t index = 0; index < tensors.size(); ++index) {
            const auto isNamed = [&](std::string_view part) { return contains(tensors[index].name, part); };
            if (usual[index].wanted && (isNamed("attn_v.weight") || isNamed("attn_qkv") || isNamed("attn_kv_b.weight")))
                values.push_back(index);
            else if (usual[index].wanted && isNamed("ffn_down"))
                downs.push_back(index);
        }
        // With experts it reads a down matrix's layer from its name.
        if (type.name != "IQ2_M"
            && std::ranges::any_of(downs, [&](size_t index) { return tensors[index].experts > 1; }))
            downs.clear();
        for (std::vector<size_t>* counted : {&values, &downs}) {
            std::ranges::sort(*counted, {},
                              [&](size_t index) { return std::tie(tensors[index].layer, tensors[index].name); });
            std::vector<const Tier*> byPlace;
            for (const size_t index : *counted)
                byPlace.push_back(usual[index].wanted);
            size_t place = 0;
            for (const size_t index : *counted) {
                if (m_result.choices[index])
                    continue;
                const PresetChoice shifted = choiceOf(index, *byPlace[place++]);
                // As in the preset itself, no tensor is encoded again to no gain.
                if (shifted.wanted != usual[index].wanted && shifted.tier
                    && (shifted.tier == tensors[index].tier
                        || m_model.target().offer(index, *shifted.tier, m_options).bytes < tensors[index].bytes))
                    usual[index] = shifted;
            }
        }
    }

    const Model& m_model;
    const RecipeFile& m_recipe;
    const PlanOptions& m_options;
    const Tier* m_base;
    /// Otherwise the command's type is a float or COPY, with which llama-quantize heeds no pattern.
    bool m_quantises;
    bool m_isPure;
    bool m_isTied;
    RecipeChoices m_result;
};

} // namespace

RecipeChoices chooseByRecipe(const Model& model, const RecipeFile& recipe, const PlanOptions& options)
{
    RecipeChoices result = RecipeChooser(model, recipe, options).choose();
    if (!recipe.type && std::ranges::none_of(result.choices, [](const auto& choice) { return choice.has_value(); }))
        failOn(recipe.paths[0],
               fmt::format("none of its patterns matches a tensor of {} that can be quantised", model.source().name()));
    return result;
}

} // namespace tierscope::gguf
