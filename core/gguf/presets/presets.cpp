// The types that llama-quantize picks, so that a preset's name means here what it means there.
#include "base/text.h"
#include "gguf/presets/preset_rules.h"
#include "gguf/read/tensor_rules.h"
#include "gguf/write/gguf_target.h"

#include <fmt/format.h>

namespace tierscope::gguf {
namespace {

Part partOf(const std::string& name, bool isTied)
{
    if (name == "output.weight")
        return Part::Output;
    if (name == "token_embd.weight" || name == "per_layer_token_embd.weight")
        return isTied ? Part::Output : Part::Embedding;
    if (contains(name, "attn_v.weight") || contains(name, "attn_qkv.weight") || contains(name, "attn_qkv_gate.weight")
        || contains(name, "attn_kv_b.weight"))
        return Part::Value;
    if (contains(name, "attn_k.weight"))
        return Part::Key;
    if (contains(name, "attn_q.weight"))
        return Part::Query;
    if (contains(name, "attn_output.weight"))
        return Part::AttentionOutput;
    return contains(name, "ffn_down") ? Part::Down : Part::Other;
}

/// Whether llama.cpp only multiplies by it or looks up its rows, both of which take any type.
bool isPlainMatrix(const Tensor& tensor)
{
    using enum Role;
    constexpr std::array unsure{Positions,  AttentionOther, StateSpaceOther, Convolution, Style,
                                LayerInput, DraftInput,     Projection,      Norm,        Bias,
                                Other};
    return std::ranges::count(unsure, tensor.role) == 0;
}

} // namespace

PresetInputs GgufTarget::readPresetInputs() const
{
    const auto figure = [&](std::string_view key) { return static_cast<int>(m_keys.figure(key)); };
    const int heads = figure("attention.head_count");
    const int keyHeads = m_keys.find("attention.head_count_kv") ? figure("attention.head_count_kv") : heads;
    PresetInputs inputs;
    Architecture& model = inputs.architecture = {.isFalcon = m_keys.architecture() == "falcon",
                                                 .sharesValues = keyHeads > 0 && heads / keyHeads >= 4,
                                                 .experts = figure("expert_count"),
                                                 .layers = figure("block_count")};
    // The llama of that depth without grouped heads is the 65 B.
    model.is70B = model.layers > 0 && static_cast<int>(m_keys.mainLayers()) == m_keys.rules().depthOf70B
        && (m_keys.architecture() != "llama" || keyHeads != heads);

    const bool isTied = !m_source.find("output.weight");
    int deepest = -1;
    for (size_t index = 0; index < tensors().size(); ++index) {
        const Tensor& tensor = tensors()[index];
        if (tensor.isInProjector || !whyPresetsPassOver(m_description.use, tensor).empty())
            continue;
        const Part part = partOf(tensor.name, isTied);
        model.valueMatrices += part == Part::Value ? 1 : 0;
        deepest = std::max(deepest, std::min(tensor.layer, 1 << 20));
        if (tensor.isAdjustable())
            inputs.slots.push_back(
                {index, part, tensor.layer, 0, hasEightBitFloor(m_keys.architecture(), tensor.name)});
    }
    model.layers = model.layers == 0 ? deepest + 1 : model.layers;
    std::ranges::sort(inputs.slots, {},
                      [&](const Slot& slot) { return std::tie(slot.layer, tensors()[slot.tensor].name); });
    std::map<Part, int> seen;
    for (Slot& slot : inputs.slots)
        slot.ordinal = seen[slot.part]++;
    return inputs;
}

PresetChoice GgufTarget::chooseFor(const Slot& slot, const Tier& wanted, const PlanOptions& options) const
{
    const Tensor& tensor = tensors()[slot.tensor];
    const bool isAdapter = m_description.use == Use::Adapter;
    PresetChoice choice{&wanted, &wanted, whyUnavailable(slot.tensor, wanted)};
    const auto addReason = [&](const std::string& why) { choice.why += (choice.why.empty() ? "" : ", and ") + why; };
    if (isAdapter || (!choice.why.empty() && slot.part == Part::Output))
        choice.tier = &format().tierNamed("Q8_0");
    if (isAdapter) {
        choice.why = whyUnavailable(slot.tensor, *choice.tier);
        if (choice.why.empty())
            choice.why = "a preset gives an adapter's thin matrices no less than Q8_0";
    }
    Offer offered = offer(slot.tensor, *choice.tier, options);
    while (!offered.isAvailable()) {
        choice.tier = &fallbackOf(*choice.tier);
        offered = offer(slot.tensor, *choice.tier, options);
    }
    if (offered.copies)
        return choice;
    // Without the scales beside it, whose few bytes are no reason to round it again.
    if (offered.bytes >= tensor.storage.bytes.size) {
        addReason(fmt::format("{} would add error and save no bytes", choice.tier->name));
        choice.tier = tensor.tier;
    } else if (choice.tier->codec()->traits().isFloat && !isAdapter) {
        addReason("some of llama.cpp's operators take only F32");
        // With no tier, a fit leaves it alone too.
        choice.tier = isPlainMatrix(tensor) ? tensor.tier : nullptr;
    }
    return choice;
}

std::vector<PresetChoice> GgufTarget::choose(const Preset& preset, const PlanOptions& options) const
{
    std::vector<PresetChoice> choices(tensors().size());
    const bool isPlain = preset.base->codec()->traits().isFloat;
    for (size_t index = 0; index < choices.size(); ++index) {
        const Tensor& tensor = tensors()[index];
        if (!tensor.isAdjustable())
            continue;
        if (const std::string_view why = whyPresetsPassOver(m_description.use, tensor); !why.empty() && !isPlain)
            choices[index] = {preset.base, nullptr, std::string(why)};
        else if (isPlain && tensor.type == "MXFP4")
            choices[index] = {preset.base, tensor.tier, "MXFP4 is how these weights were trained"};
        else if (isPlain)
            choices[index] = {preset.base, preset.base};
    }
    if (isPlain)
        return choices;
    const PresetRules rules(preset.name, m_presetInputs.architecture, options.importance != nullptr);
    for (const Slot& slot : m_presetInputs.slots)
        choices[slot.tensor] = chooseFor(slot, *rules.pick(slot), options);
    return choices;
}

} // namespace tierscope::gguf
