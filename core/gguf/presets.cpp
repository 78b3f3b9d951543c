// The types that llama-quantize picks, so that a preset's name means here what it means there.
#include "base/text.h"
#include "gguf/gguf_model.h"

namespace tierscope::gguf {
namespace {

constexpr std::array<Preset, 4> kPresets{{
    {"Q8_0", "8 bits throughout: close to lossless."},
    {"Q6_K", "6 bits throughout: hard to tell from the original."},
    {"Q4_K_M",
     "Q4_K, with Q6_K for the output and half of the attention value and MLP down matrices. The usual choice."},
    {"Q4_0", "The oldest 4-bit type, with Q6_K for the output. Fast on ARM."},
}};

struct Architecture {
    bool isFalcon = false;
    bool hasOutput = false;
    bool hasEightExperts = false;
    bool hasExperts = false;
    /// Its value matrices are an eighth of the size of its query matrices, so more bits there cost little.
    bool is70B = false;
    int layers = 0;
    int valueMatrices = 0;
};

bool isValueMatrix(const Tensor& tensor)
{
    return contains(tensor.name, "attn_v.weight") || contains(tensor.name, "attn_qkv.weight")
        || contains(tensor.name, "attn_kv_b.weight");
}

/// The first and last eighth of the depth, and every third layer between.
bool getsMoreBits(int index, int count)
{
    return index < count / 8 || index >= 7 * count / 8 || (index - count / 8) % 3 == 2;
}

/// Must be shown the tensors in order of depth, since some rules count what came before.
class TypePicker {
public:
    TypePicker(std::string_view preset, Architecture architecture, bool hasImportance)
        : m_model(architecture)
        , m_isMedium(preset == "Q4_K_M")
        , m_base(m_isMedium ? "Q4_K" : preset)
        , m_hasImportance(hasImportance)
    {
    }

    std::string_view pick(const Tensor& tensor)
    {
        if (tensor.name == (m_model.hasOutput ? "output.weight" : "token_embd.weight"))
            return m_model.isFalcon || m_base == "Q8_0" ? "Q8_0" : "Q6_K";
        if (isValueMatrix(tensor))
            return pickForValue(m_valuesSeen++);
        if (contains(tensor.name, "ffn_down"))
            return pickForDown(m_model.hasExperts ? tensor.layer : m_downsSeen++);
        if (m_model.hasEightExperts && contains(tensor.name, "attn_k.weight"))
            return "Q8_0";
        if (m_model.hasEightExperts && m_isMedium && !m_model.isFalcon && contains(tensor.name, "attn_output.weight"))
            return "Q5_K";
        return m_base;
    }

private:
    std::string_view pickForValue(int index) const
    {
        if (m_model.hasEightExperts)
            return "Q8_0";
        if (m_isMedium && getsMoreBits(index, m_model.valueMatrices))
            return "Q6_K";
        return m_isMedium && m_model.is70B ? "Q5_K" : m_base;
    }

    std::string_view pickForDown(int layer) const
    {
        if (m_isMedium && m_model.isFalcon && layer < m_model.layers / 16)
            return "Q6_K";
        if (m_isMedium && getsMoreBits(layer, m_model.layers))
            return m_model.isFalcon ? "Q5_K" : "Q6_K";
        return m_base == "Q4_0" && m_hasImportance && layer < m_model.layers / 8 ? "Q4_1" : m_base;
    }

    Architecture m_model;
    bool m_isMedium;
    std::string_view m_base;
    bool m_hasImportance;
    int m_valuesSeen = 0;
    int m_downsSeen = 0;
};

/// The type to try when rows do not divide into this one's blocks.
std::string_view fallbackOf(std::string_view type)
{
    static const std::map<std::string_view, std::string_view> smallBlocks{
        {"Q4_K", "Q5_0"}, {"Q5_K", "Q5_1"}, {"Q6_K", "Q8_0"}};
    const auto found = smallBlocks.find(type);
    return found == smallBlocks.end() ? "F16" : found->second;
}

} // namespace

std::span<const Preset> GgufModel::presets() const
{
    return kPresets;
}

std::vector<PresetChoice> GgufModel::choose(const Preset& preset, const PlanOptions& options) const
{
    const auto figure = [&](std::string_view key) {
        return static_cast<int>(
            std::clamp<int64_t>(m_header.integer(m_architecture + "." + std::string(key)), 0, 1 << 20));
    };
    Architecture architecture{.isFalcon = m_architecture == "falcon",
                              .hasEightExperts = figure("expert_count") == 8,
                              .hasExperts = figure("expert_count") > 1,
                              .layers = figure("block_count")};
    const int keyHeads = figure("attention.head_count_kv");
    const bool groupsQueries = keyHeads != 0 && keyHeads != figure("attention.head_count");
    architecture.is70B =
        architecture.layers == 80 && (m_architecture == "qwen2" || (m_architecture == "llama" && groupsQueries));

    std::vector<size_t> byDepth;
    int deepest = -1;
    for (size_t index = 0; index < tensors().size(); ++index) {
        const Tensor& tensor = tensors()[index];
        architecture.hasOutput |= tensor.name == "output.weight";
        architecture.valueMatrices += isValueMatrix(tensor) ? 1 : 0;
        deepest = std::max(deepest, std::min(tensor.layer, 1 << 20));
        if (tensor.isAdjustable())
            byDepth.push_back(index);
    }
    if (architecture.layers == 0)
        architecture.layers = deepest + 1;
    std::ranges::sort(byDepth, {},
                      [&](size_t index) { return std::tie(tensors()[index].layer, tensors()[index].name); });

    TypePicker picker(preset.name, architecture, options.importance != nullptr);
    std::vector<PresetChoice> choices(tensors().size());
    for (const size_t index : byDepth) {
        PresetChoice& choice = choices[index];
        choice.tier = choice.wanted = &tierNamed(family(), picker.pick(tensors()[index]));
        choice.why = offer(index, *choice.wanted, options).unavailable;
        while (!offer(index, *choice.tier, options).isAvailable())
            choice.tier = &tierNamed(family(), fallbackOf(choice.tier->name));
    }
    return choices;
}

} // namespace tierscope::gguf
