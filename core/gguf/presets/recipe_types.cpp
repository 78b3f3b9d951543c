#include "gguf/presets/recipe_types.h"

#include "base/text.h"
#include "gguf/presets/preset_rules.h"

namespace tierscope::gguf {
namespace {

/// The types of llama-quantize 1.0.0 that have no preset here.
constexpr std::array<CommandType, 20> kTypesWithoutPreset{{
    {"F32", 0, "F32"},
    {"COPY", 0},
    {"F16", 1, "F16"},
    {"BF16", 32, "BF16"},
    {"Q5_1", 9, "Q5_1", "Q6_K"},
    {"Q5_0", 8, "Q5_0", "Q6_K"},
    {"Q4_1", 3, "Q4_1", "Q6_K"},
    {"MXFP4_MOE", 38, "MXFP4", "Q8_0", "Q8_0", "MXFP4"},
    {"IQ3_S", 26, "IQ3_S", "Q6_K"},
    {"IQ3_XS", 22, "IQ3_S", "Q6_K"},
    {"Q2_K_S", 21, "Q2_K", "Q6_K"},
    {"IQ2_S", 28, "IQ2_XS", "Q5_K", "IQ3_S"},
    {"IQ2_XS", 20, "IQ2_XS", "Q5_K", "Q2_K"},
    {"IQ2_XXS", 19, "IQ2_XXS", "Q5_K", "Q2_K"},
    {"Q2_0", 41, "Q2_0", "Q6_K", "Q4_K"},
    {"TQ2_0", 37, "TQ2_0", "Q6_K", "Q4_K"},
    {"TQ1_0", 36, "TQ1_0", "Q6_K", "Q4_K"},
    {"IQ1_M", 31, "IQ1_M", "Q5_K", "Q2_K"},
    {"IQ1_S", 24, "IQ1_S", "Q5_K", "Q2_K"},
    {"Q1_0", 40, "Q1_0", "Q6_K"},
}};

} // namespace

std::optional<CommandType> findCommandType(std::string_view word)
{
    std::string name = lowerCase(word);
    if (name == "q3_k" || name == "q4_k" || name == "q5_k")
        name += "_m";
    const auto isMeant = [&](const CommandType& type) {
        return equalsIgnoringCase(type.name, name) || std::to_string(type.number) == name;
    };
    for (const Preset& preset : ggufPresets()) {
        if (const CommandType type{preset.name, fileTypeOf(preset), preset.base->name}; isMeant(type))
            return type;
    }
    const auto* found = std::ranges::find_if(kTypesWithoutPreset, isMeant);
    if (found == kTypesWithoutPreset.end() || (!found->base.empty() && !ggufFormat().findTier(found->base)))
        return std::nullopt;
    return *found;
}

} // namespace tierscope::gguf
