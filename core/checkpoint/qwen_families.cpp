#include "base/text.h"
#include "checkpoint/families.h"
#include "checkpoint/rotary.h"

#include <cmath>
#include <fmt/format.h>

namespace tierscope::checkpoint {
namespace {

void qwenMlp(const TextModel& model, const Module& layer)
{
    const Config& config = model.config;
    const Module mlp = layer.in("mlp.");
    if (!contains(config.type(), "moe"))
        return model.gatedMlp(mlp, config.size("intermediate_size"));
    const Size inner = config.size("moe_intermediate_size");
    model.file.setCount("expert_feed_forward_length", inner.value);
    mlp.weight("gate", "ffn_gate_inp", {model.expertCount(), model.width});
    model.experts(mlp, inner);
    if (config.type() != "qwen2_moe" && config.type() != "qwen3_5_moe_text")
        return;
    const Size shared = config.size("shared_expert_intermediate_size");
    model.file.setCount("expert_shared_feed_forward_length", shared.value);
    mlp.weight("shared_expert_gate", "ffn_gate_inp_shexp", {1, model.width});
    model.gatedMlp(mlp.in("shared_expert."), shared, false, "_shexp");
}

/// Qwen3.5's linear attention, a gated delta net.
class DeltaNet {
public:
    explicit DeltaNet(const TextModel& model)
        : m_width(model.width)
        , m_keyHeads(model.config.size("linear_num_key_heads"))
        , m_valueHeads(model.config.size("linear_num_value_heads"))
        , m_head(model.config.size("linear_key_head_dim"))
        , m_kernel(model.config.size("linear_conv_kernel_dim"))
    {
        if (model.config.count("linear_value_head_dim") != m_head.value)
            model.config.refuse("linear_value_head_dim", R"(only the length of "linear_key_head_dim")");
        if (m_valueHeads.value % m_keyHeads.value != 0)
            model.config.fail(R"("linear_num_key_heads" must divide "linear_num_value_heads")");
        model.file.setCount("ssm.conv_kernel", m_kernel.value);
        model.file.setCount("ssm.state_size", m_head.value);
        model.file.setCount("ssm.group_count", m_keyHeads.value);
        model.file.setCount("ssm.time_step_rank", m_valueHeads.value);
        model.file.setCount("ssm.inner_size", (m_valueHeads * m_head).value);
    }

    void declare(const Module& module) const
    {
        const Size values = m_valueHeads * m_head;
        const Size channels = m_keyHeads * m_head * 2 + values;
        const Change byChannel = tilingRows(m_head.value, channels.value - values.value);
        const Change byHead = tilingRows(1);
        module.weight("in_proj_qkv", "attn_qkv", {channels, m_width}, byChannel);
        module.weight("in_proj_z", "attn_gate", {values, m_width}, tilingRows(m_head.value));
        module.weight("in_proj_a", "ssm_alpha", {m_valueHeads, m_width}, byHead);
        module.weight("in_proj_b", "ssm_beta", {m_valueHeads, m_width}, byHead);
        module.weight("conv1d", "ssm_conv1d", {channels, 1, m_kernel}, [&](const Array& kernels) {
            return byChannel(reshaped(kernels, {channels.value, m_kernel.value}));
        });
        module.tensor("dt_bias", "ssm_dt.bias", {m_valueHeads}, byHead);
        module.tensor("A_log", "ssm_a", {m_valueHeads}, [&](const Array& logs) {
            return widened(byHead(logs), [](float value) { return -std::exp(value); });
        });
        module.weight("norm", "ssm_norm", {m_head});
        module.weight("out_proj", "ssm_out", {m_width, values}, [&](const Array& matrix) {
            return m_keyHeads.value == m_valueHeads.value ? matrix
                                                          : withColumns(matrix, values.value, tiling(m_head.value, 0));
        });
    }

private:
    /// transformers keeps the value heads of one key head together, and llama.cpp goes round the key heads. Each head
    /// has `length` places, from `start` on.
    std::function<size_t(size_t)> tiling(size_t length, size_t start) const
    {
        return [length, start, keys = m_keyHeads.value, each = m_valueHeads.value / m_keyHeads.value](size_t place) {
            if (place < start)
                return place;
            const size_t head = (place - start) / length;
            return start + static_cast<size_t>(head % keys * each + head / keys) * length + (place - start) % length;
        };
    }

    Change tilingRows(size_t length, size_t start = 0) const
    {
        return
            [sourceOf = tiling(length, start)](const Array& array) { return withRows(array, array.shape, sourceOf); };
    }

    Size m_width;
    Size m_keyHeads;
    Size m_valueHeads;
    Size m_head;
    Size m_kernel;
};

} // namespace

void convertQwen(TextModel& model)
{
    const std::string& type = model.config.type();
    // "qwen3_vl_moe_text" is "qwen3vlmoe".
    model.start(replaced(replaced(type, "_text", ""), "_", ""));
    model.noteUnusedWindow();
    if (model.whole.hasParts()) {
        describeSections(model, {24, 20, 20});
        model.file.setCount("n_deepstack_layers",
                            model.whole.part("vision_config").numbers("deepstack_visual_indexes").size());
    }

    model.ends(type == "qwen2_moe" ? TextModel::Head::Required : TextModel::Head::Optional);
    model.norm(model.root, "norm", "output_norm");
    const bool hasBiases = type == "qwen2" || (type == "qwen2_moe" && model.config.flag("qkv_bias"));
    for (size_t number = 0; number < model.layers; ++number) {
        const Module layer = model.root.layer(number);
        model.norm(layer, "input_layernorm", "attn_norm");
        model.attention(layer, {.hasInputBiases = hasBiases, .hasNorms = type.starts_with("qwen3")});
        model.norm(layer, "post_attention_layernorm", "ffn_norm");
        qwenMlp(model, layer);
    }
}

void convertQwen35(TextModel& model)
{
    const Config& config = model.config;
    model.start(contains(config.type(), "moe") ? "qwen35moe" : "qwen35");
    model.normChange = plusOne;
    model.file.setCount("rope.dimension_count", rotatedDimensions(model));
    describeSections(model, {11, 11, 10});
    std::vector<bool> isLinear = config.layersOfKind(
        "linear_attention", config.has("full_attention_interval") ? config.count("full_attention_interval") : 4);
    // Older builds of llama.cpp go by this alone.
    const auto period = static_cast<size_t>(std::ranges::find(isLinear, false) - isLinear.begin()) + 1;
    model.file.setCount("full_attention_interval", period);

    // transformers does not load the multi-token prediction layers, so a fine-tune lacks them whatever its config says.
    const Module draft = model.root.in("mtp.");
    while (draft.has(fmt::format("layers.{}.", isLinear.size() - model.layers)))
        isLinear.push_back(false);
    model.file.keys.addBools(model.file.keys.ownKey("attention.recurrent_layers"), isLinear);
    if (isLinear.size() > model.layers) {
        model.file.setCount("block_count", isLinear.size());
        model.file.setCount("nextn_predict_layers", isLinear.size() - model.layers);
        const Module joint = draft.in("", fmt::format("blk.{}.nextn.", model.layers));
        joint.weight("fc", "eh_proj", {model.width, model.width * 2});
        model.norm(joint, "pre_fc_norm_embedding", "enorm");
        model.norm(joint, "pre_fc_norm_hidden", "hnorm");
        model.norm(joint, "norm", "shared_head_norm");
    }

    model.ends();
    model.norm(model.root, "norm", "output_norm");
    const DeltaNet deltaNet(model);
    for (size_t number = 0; number < isLinear.size(); ++number) {
        const Module layer = number < model.layers
            ? model.root.layer(number)
            : draft.in(fmt::format("layers.{}.", number - model.layers), fmt::format("blk.{}.", number));
        model.norm(layer, "input_layernorm", "attn_norm");
        if (isLinear[number])
            deltaNet.declare(layer.in("linear_attn."));
        else
            model.attention(layer, {.hasNorms = true, .hasGate = true});
        model.norm(layer, "post_attention_layernorm", "post_attention_norm");
        qwenMlp(model, layer);
    }
}

} // namespace tierscope::checkpoint
