#pragma once

#include "model/target.h"

namespace tierscope::gguf {

/// What llama-quantize's rules tell apart.
enum class Part : uint8_t { Output, Embedding, Value, Key, Query, AttentionOutput, Down, Other };

struct Slot {
    size_t tensor = 0;
    Part part = Part::Other;
    int layer = 0;
    /// How many tensors of this part come before it, by depth.
    int ordinal = 0;
    bool hasEightBitFloor = false;
};

struct Architecture {
    bool isFalcon = false;
    /// Four or more query heads share each value head, so more bits there cost little.
    bool sharesValues = false;
    bool is70B = false;
    int experts = 0;
    int layers = 0;
    int valueMatrices = 0;
};

struct PresetInputs {
    Architecture architecture;
    /// The tensors that may be quantised.
    std::vector<Slot> slots;
};

std::span<const Preset> ggufPresets();

/// One preset's type for each part of one model.
class PresetRules {
public:
    PresetRules(std::string_view preset, const Architecture& model, bool hasImportance);

    const Tier* pick(const Slot& slot) const;

private:
    /// A part's usual tier, another for its first few layers, and another for the layers that get more bits.
    struct Ladder {
        const Tier* usual = nullptr;
        const Tier* early = nullptr;
        int earlyCount = 0;
        const Tier* favoured = nullptr;
    };

    Ladder& operator[](Part part) { return m_ladders[static_cast<size_t>(part)]; }
    void adaptToModel(std::string_view preset, bool hasImportance);
    void adaptToEightExperts(std::string_view preset);

    Architecture m_model;
    /// Otherwise an MLP down matrix goes by its layer, since a layer with experts may have two.
    bool m_countsDowns;
    std::array<Ladder, static_cast<size_t>(Part::Other) + 1> m_ladders;
};

/// What llama-quantize tries when rows do not divide into this type's blocks.
const Tier& fallbackOf(const Tier& tier);

/// The number that general.file_type gives the preset.
uint32_t fileTypeOf(const Preset& preset);

} // namespace tierscope::gguf
