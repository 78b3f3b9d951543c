// llama-quantize's presets, as of llama.cpp 1.0.0.
#include "gguf/presets/preset_rules.h"

namespace tierscope::gguf {
namespace {

/// A preset on a dense model, with an importance matrix. An empty name stands for the base type.
struct PresetRow {
    Preset preset;
    uint32_t fileType;
    std::string_view base;
    std::string_view output;
    std::string_view value;
    /// Where query heads share the values.
    std::string_view sharedValue;
    std::string_view down;
    std::string_view attentionOutput;
};

// clang-format off
constexpr std::array<PresetRow, 18> kPresetRows{{
    {{"BF16", "A plain conversion to bfloat16, which loses nothing of a model that was trained in it."},
     32, "BF16"},
    {{"F16", "A plain conversion to 16-bit floats."},
     1, "F16"},
    {{"Q8_0", "8 bits throughout: close to lossless."},
     7, "Q8_0", "Q8_0"},
    {{"Q6_K", "6 bits throughout: hard to tell from the original."},
     18, "Q6_K", "Q6_K"},
    {{"Q5_K_M", "Q5_K, with Q6_K for the output and half of the attention value and MLP down matrices."},
     17, "Q5_K", "Q6_K"},
    {{"Q5_K_S", "Q5_K, with Q6_K for the output."},
     16, "Q5_K", "Q6_K"},
    {{"Q4_K_M", "Q4_K, with Q6_K for the output and half of the attention value and MLP down matrices. The usual choice."},
     15, "Q4_K", "Q6_K"},
    {{"Q4_K_S", "Q4_K, with Q6_K for the output and Q5_K in the first layers."},
     14, "Q4_K", "Q6_K"},
    {{"IQ4_NL", "IQ4_NL, which suits rows of any multiple of 32, with Q6_K for the output."},
     25, "IQ4_NL", "Q6_K", "", "Q5_K"},
    {{"Q4_0", "The oldest 4-bit type, with Q6_K for the output. Fast on ARM."},
     2, "Q4_0", "Q6_K"},
    {{"IQ4_XS", "IQ4_XS, with Q6_K for the output. The smallest 4-bit preset."},
     30, "IQ4_XS", "Q6_K", "", "Q5_K"},
    {{"Q3_K_L", "Q3_K, with Q5_K for the attention value, attention output and MLP down matrices."},
     13, "Q3_K", "Q6_K", "Q5_K", "Q5_K", "Q5_K", "Q5_K"},
    {{"Q3_K_M", "Q3_K, with Q4_K for the attention value, attention output and MLP down matrices."},
     12, "Q3_K", "Q6_K", "Q4_K", "Q4_K", "Q4_K", "Q4_K"},
    {{"IQ3_M", "IQ3_S, with Q4_K for the attention value and attention output matrices."},
     27, "IQ3_S", "Q6_K", "Q4_K", "Q4_K", "", "Q4_K"},
    {{"Q3_K_S", "Q3_K, with Q6_K for the output."},
     11, "Q3_K", "Q6_K"},
    {{"IQ3_XXS", "IQ3_XXS, with IQ2_S for queries and keys. Use it with an importance matrix."},
     23, "IQ3_XXS", "Q5_K", "", "Q4_K", "", "IQ3_S"},
    {{"Q2_K", "Q2_K, with Q3_K for the attention value, attention output and MLP down matrices. For large models."},
     10, "Q2_K", "Q6_K", "Q3_K", "Q4_K", "Q3_K", "Q3_K"},
    {{"IQ2_M", "IQ2_S, with IQ3_S where it counts most. For large models, with an importance matrix."},
     29, "IQ2_S", "Q5_K", "IQ3_S", "Q4_K", "", "IQ3_S"},
}};
// clang-format on

const Tier* type(std::string_view name)
{
    return &ggufFormat().tierNamed(name);
}

const PresetRow* findPresetRow(std::string_view name)
{
    const auto* row = std::ranges::find(kPresetRows, name, [](const PresetRow& each) { return each.preset.name; });
    return row == kPresetRows.end() ? nullptr : row;
}

/// The first and last eighth of the depth, and every third layer between.
bool getsMoreBits(int index, int count)
{
    return index < count / 8 || index >= 7 * count / 8 || (index - count / 8) % 3 == 2;
}

} // namespace

std::span<const Preset> ggufPresets()
{
    static const std::vector<Preset> presets = [] {
        std::vector<Preset> all;
        for (const PresetRow& row : kPresetRows)
            all.emplace_back(row.preset).base = type(row.base);
        return all;
    }();
    return presets;
}

PresetRules::PresetRules(std::string_view preset, const Architecture& model, bool hasImportance)
    : m_model(model)
    , m_countsDowns(model.experts < 2 || preset == "IQ2_M")
{
    using enum Part;
    const PresetRow& row = *findPresetRow(preset);
    const auto orBase = [&](std::string_view name) { return Ladder{type(name.empty() ? row.base : name)}; };
    auto& rules = *this;
    m_ladders.fill(orBase(""));
    rules[Output] = orBase(model.isFalcon ? "Q8_0" : row.output);
    rules[Value] =
        orBase(model.sharesValues || (preset == "IQ2_M" && model.experts >= 4) ? row.sharedValue : row.value);
    rules[Down] = orBase(row.down);
    rules[AttentionOutput] = orBase(row.attentionOutput);
    adaptToModel(preset, hasImportance);
    if (model.experts == 8)
        adaptToEightExperts(preset);
}

void PresetRules::adaptToModel(std::string_view preset, bool hasImportance)
{
    using enum Part;
    auto& rules = *this;
    const auto startWith = [&](Part part, std::string_view name, int count) {
        rules[part].early = type(name);
        rules[part].earlyCount = count;
    };
    const int eighth = m_model.layers / 8;
    if (preset == "Q4_K_M" || preset == "Q5_K_M") {
        rules[Value].favoured = rules[Down].favoured = type("Q6_K");
    } else if (preset == "Q4_K_S") {
        startWith(Value, "Q5_K", 4);
        startWith(Down, "Q5_K", m_model.isFalcon ? 0 : eighth);
    } else if (preset == "Q3_K_M") {
        startWith(Value, "Q5_K", 2);
        startWith(Down, "Q5_K", eighth / 2);
    } else if (preset == "Q4_0" && hasImportance) {
        startWith(Down, "Q4_1", eighth);
    } else if (preset.starts_with("IQ4") && !hasImportance) {
        startWith(Down, "Q5_K", eighth);
    } else if (preset == "IQ3_M" || preset == "IQ2_M") {
        startWith(Down, preset == "IQ3_M" ? "Q4_K" : "IQ3_S", eighth);
        rules[Embedding].usual = type("IQ3_S");
    } else if (preset == "IQ3_XXS") {
        rules[Embedding].usual = type("IQ3_S");
        rules[Query].usual = rules[Key].usual = type("IQ2_S");
        if (!hasImportance) {
            rules[Value].usual = type(m_model.sharesValues ? "Q4_K" : "IQ3_S");
            rules[Down] = {type("Q3_K"), type("Q4_K"), eighth};
        }
    }
    // IQ2_M's rules stand apart from all that follow.
    if (preset == "IQ2_M")
        return;
    if (m_model.is70B && (rules[Value].usual == type("Q3_K") || rules[Value].usual == type("Q4_K")))
        rules[Value].usual = type("Q5_K");
    if (!m_model.isFalcon)
        return;
    rules[AttentionOutput] = preset == "Q3_K_L" ? Ladder{type("Q4_K")} : rules[Other];
    if (preset == "Q4_K_M")
        rules[Down] = {type("Q4_K"), type("Q6_K"), eighth / 2, type("Q5_K")};
    else if (preset == "Q3_K_M")
        rules[Down] = {type("Q3_K"), type("Q5_K"), eighth / 2, type("Q4_K")};
    else if (preset == "Q3_K_L")
        rules[Down] = {type("Q4_K")};
}

/// Beside eight experts the attention matrices are small, so they get many more bits.
void PresetRules::adaptToEightExperts(std::string_view preset)
{
    using enum Part;
    auto& rules = *this;
    rules[Value] = rules[Key] = {type(preset == "IQ2_M" ? "Q4_K" : "Q8_0")};
    const bool isFiveBitsOrMore = rules[Other].usual->nominalBits() >= 5;
    if (!m_model.isFalcon && !isFiveBitsOrMore && preset != "Q4_0")
        rules[AttentionOutput] = {type(preset == "Q3_K_L" ? "Q3_K" : "Q5_K")};
    if (preset == "IQ3_M")
        rules[Down].favoured = type("Q4_K");
}

const Tier* PresetRules::pick(const Slot& slot) const
{
    if (slot.hasEightBitFloor)
        return type("Q8_0");
    const Ladder& ladder = m_ladders[static_cast<size_t>(slot.part)];
    const int place = slot.part == Part::Down && !m_countsDowns ? slot.layer : slot.ordinal;
    if (ladder.early && place < ladder.earlyCount)
        return ladder.early;
    const bool isFavoured = getsMoreBits(place, slot.part == Part::Value ? m_model.valueMatrices : m_model.layers);
    return ladder.favoured && isFavoured ? ladder.favoured : ladder.usual;
}

const Tier& fallbackOf(const Tier& tier)
{
    static const std::map<const Tier*, const Tier*> smallBlocks = [] {
        std::map<const Tier*, const Tier*> table{
            {type("Q6_K"), type("Q8_0")}, {type("Q5_K"), type("Q5_1")},  {type("Q4_K"), type("Q5_0")},
            {type("Q3_K"), type("Q4_0")}, {type("Q2_K"), type("Q4_0")},  {type("IQ4_XS"), type("IQ4_NL")},
            {type("Q2_0"), type("Q4_0")}, {type("TQ2_0"), type("Q4_0")}, {type("TQ1_0"), type("Q4_0")}};
        for (const Tier* each : ggufFormat().tiers())
            table.emplace(each, type(each->isGrid() ? "IQ4_NL" : "F16"));
        return table;
    }();
    return *smallBlocks.at(&tier);
}

uint32_t fileTypeOf(const Preset& preset)
{
    return findPresetRow(preset.name)->fileType;
}

} // namespace tierscope::gguf
