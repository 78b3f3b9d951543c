// The types that llama-quantize picks, so that a preset's name means here what it means there.
#include "base/text.h"
#include "gguf/presets/preset_rules.h"
#include "gguf/write/gguf_target.h"

namespace tierscope::gguf {
namespace {

Part partOf(const std::string& name, bool isTied)
{
    if (name == "output.weight")
        return Part::Output;
    if (name == "token_embd.weight" || name == "per_layer_token_embd.weight")
        return isTied ? Part::Output : Part::Embedding;
    if (contains(name, "attn_v.weight") || contains(name, "attn_qkv.weight") || contains(name, "attn_kv_b.weight"))
        return Part::Value;
    if (contains(name, "attn_k.weight"))
        return Part::Key;
    if (contains(name, "attn_q.weight"))
        return Part::Query;
    if (contains(name, "attn_output.weight"))
        return Part::AttentionOutput;
    return contains(name, "ffn_down") ? Part::Down : Part::Other;
}

} // namespace

PresetInputs GgufTarget::readPresetInputs() const
{
    const auto figure = [&](std::string_view key) {
        return static_cast<int>(
            std::clamp<int64_t>(m_header.integer(m_architecture + "." + std::string(key)), 0, 1 << 20));
    };
    const int heads = figure("attention.head_count");
    const int keyHeads =
        m_header.find(m_architecture + ".attention.head_count_kv") ? figure("attention.head_count_kv") : heads;
    PresetInputs inputs;
    Architecture& model = inputs.architecture = {.isFalcon = m_architecture == "falcon",
                                                 .sharesValues = keyHeads > 0 && heads / keyHeads >= 4,
                                                 .experts = figure("expert_count"),
                                                 .layers = figure("block_count")};
    model.is70B = model.layers == 80 && (m_architecture == "qwen2" || (m_architecture == "llama" && keyHeads != heads));

    const bool isTied = !m_source.find("output.weight");
    int deepest = -1;
    for (size_t index = 0; index < tensors().size(); ++index) {
        const Tensor& tensor = tensors()[index];
        const Part part = partOf(tensor.name, isTied);
        model.valueMatrices += part == Part::Value ? 1 : 0;
        deepest = std::max(deepest, std::min(tensor.layer, 1 << 20));
        if (tensor.isAdjustable())
            inputs.slots.push_back({index, part, tensor.layer});
    }
    model.layers = model.layers == 0 ? deepest + 1 : model.layers;
    std::ranges::sort(inputs.slots, {},
                      [&](const Slot& slot) { return std::tie(slot.layer, tensors()[slot.tensor].name); });
    std::map<Part, int> seen;
    for (Slot& slot : inputs.slots)
        slot.ordinal = seen[slot.part]++;
    return inputs;
}

std::vector<PresetChoice> GgufTarget::choose(const Preset& preset, const PlanOptions& options) const
{
    const PresetRules rules(preset.name, m_presetInputs.architecture, options.importance != nullptr);
    std::vector<PresetChoice> choices(tensors().size());
    for (const Slot& slot : m_presetInputs.slots) {
        PresetChoice& choice = choices[slot.tensor];
        choice.tier = choice.wanted = rules.pick(slot);
        choice.why = whyUnavailable(slot.tensor, *choice.wanted, options);
        if (!choice.why.empty() && slot.part == Part::Output)
            choice.tier = &format().tierNamed("Q8_0");
        while (!choice.why.empty() && !offer(slot.tensor, *choice.tier, options).isAvailable())
            choice.tier = &fallbackOf(*choice.tier);
    }
    return choices;
}

} // namespace tierscope::gguf
