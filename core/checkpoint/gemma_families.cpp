#include "base/text.h"
#include "checkpoint/families.h"
#include "checkpoint/rotary.h"

#include <cmath>

namespace tierscope::checkpoint {
namespace {

void gemmaNorms(const TextModel& model, const Module& layer)
{
    model.norm(layer, "input_layernorm", "attn_norm");
    model.norm(layer, "post_attention_layernorm", "post_attention_norm");
    model.norm(layer, "pre_feedforward_layernorm", "ffn_norm");
    model.norm(layer, "post_feedforward_layernorm", "post_ffw_norm");
}

void describeWindowedRotary(const TextModel& model)
{
    const Config rotary = model.config.rotary(true);
    if (scalingOf(rotary) != "default")
        rotary.refuse("rope_type", "no scaling in the layers with a window");
    model.file.setNumber("rope.freq_base_swa", rotary.number("rope_theta"));
    if (model.config.has("final_logit_softcapping"))
        model.file.setNumber("final_logit_softcapping", model.config.number("final_logit_softcapping"));
}

/// llama.cpp divides the scores by the root of a head's length, or at the 27 B models' depth of the width for each
/// head. Any other divisor has to go into the queries.
void rescaleQueries(const TextModel& model, bool isGemma2)
{
    const uint64_t assumed =
        model.layers == (isGemma2 ? 46 : 62) ? model.width.value / model.heads.value : model.head.value;
    const auto factor = static_cast<float>(std::sqrt(
        static_cast<double>(assumed) / static_cast<double>(model.config.size("query_pre_attn_scalar").value)));
    for (auto& [name, array] : model.file.tensors) {
        if (factor != 1 && name.ends_with(isGemma2 ? ".attn_q.weight" : ".attn_q_norm.weight"))
            array = widened(array, [factor](float value) { return value * factor; });
    }
}

/// Gemma 4's layers without a window have longer heads, and perhaps fewer for keys.
struct GlobalHeads {
    GlobalHeads(const TextModel& model, const std::vector<bool>& isWindowed)
        : head(model.head)
        , keyHeads(model.keyHeads)
    {
        const Config& config = model.config;
        if (!config.has("per_layer_config")) {
            head = config.size("global_head_dim");
            if (config.flag("attention_k_eq_v") && config.has("num_global_key_value_heads"))
                keyHeads = config.size("num_global_key_value_heads");
            return;
        }
        std::vector<nlohmann::json> byLayer(model.layers, nlohmann::json::object());
        for (const auto& [key, settings] : config.firstOf("per_layer_config").items()) {
            if (const double layer = numberIn(key).value_or(-1); layer >= 0 && layer < model.layers)
                byLayer[static_cast<size_t>(layer)] = settings;
        }
        const Config last(byLayer.back(), {}, "config.json");
        bool isUsual =
            byLayer.back().size() == (last.has("head_dim") ? 1U : 0U) + (last.has("num_key_value_heads") ? 1U : 0U);
        for (size_t layer = 0; layer < byLayer.size(); ++layer)
            isUsual &= isWindowed[layer] ? byLayer[layer].empty() : byLayer[layer] == byLayer.back();
        if (!isUsual)
            config.refuse("per_layer_config",
                          "only one head_dim and num_key_value_heads for all layers without a window");
        head = last.has("head_dim") ? last.size("head_dim") : head;
        keyHeads = last.has("num_key_value_heads") ? last.size("num_key_value_heads") : keyHeads;
    }

    Size head;
    Size keyHeads;
};

class Gemma4 {
public:
    explicit Gemma4(TextModel& model)
        : m_model(model)
        , m_config(model.config)
        , m_isWindowed(windowedLayers(m_config))
        , m_global(model, m_isWindowed)
        , m_shared(m_config.count("num_kv_shared_layers"))
    {
    }

    void convert() const
    {
        m_model.start("gemma4");
        describeAttention();
        m_model.ends();
        m_model.norm(m_model.root, "norm", "output_norm");
        std::vector<int32_t> inners;
        for (size_t number = 0; number < m_model.layers; ++number) {
            const Module layer = m_model.root.layer(number);
            const Size inner = m_config.size("intermediate_size")
                * (sharesKeys(number) && m_config.flag("use_double_wide_mlp") ? 2 : 1);
            inners.push_back(static_cast<int32_t>(inner.value));
            gemmaNorms(m_model, layer);
            attention(layer.in("self_attn."), number);
            m_model.gatedMlp(layer.in("mlp."), inner);
            layer.tensor("layer_scalar", "layer_output_scale.weight", {1});
            if (m_config.flag("enable_moe_block"))
                mixture(layer);
        }
        if (m_config.flag("use_double_wide_mlp"))
            keys().addIntegers(keys().ownKey("feed_forward_length"), inners);
        perLayerInputs();
    }

private:
    static std::vector<bool> windowedLayers(const Config& config)
    {
        std::vector<bool> isWindowed = config.layersOfKind("sliding_attention", 6);
        // transformers sees to that.
        isWindowed.back() = false;
        return isWindowed;
    }

    gguf::Container& keys() const { return m_model.file.keys; }
    bool sharesKeys(size_t layer) const { return layer + m_shared >= m_model.layers; }

    void describeAttention() const
    {
        ConvertedFile& file = m_model.file;
        const size_t own = m_model.layers - std::min(m_shared, m_model.layers);
        if (own < 2 || (m_shared > 0 && (!m_isWindowed[own - 2] || m_isWindowed[own - 1])))
            m_config.refuse("num_kv_shared_layers", "shared layers only after one with a window and then one without");
        file.setCount("attention.shared_kv_layers", m_shared);
        file.setCount("attention.sliding_window", m_config.size("sliding_window").value);
        keys().addBools(keys().ownKey("attention.sliding_window_pattern"), m_isWindowed);
        for (const std::string key : {"attention.key_length", "attention.value_length", "rope.dimension_count"}) {
            file.setCount(key, m_global.head.value);
            file.setCount(key + "_swa", m_model.head.value);
        }
        std::vector<int32_t> keyHeads;
        keyHeads.reserve(m_isWindowed.size());
        for (const bool isWindowed : m_isWindowed)
            keyHeads.push_back(static_cast<int32_t>((isWindowed ? m_model.keyHeads : m_global.keyHeads).value));
        if (m_global.keyHeads.value != m_model.keyHeads.value)
            keys().addIntegers(keys().ownKey("attention.head_count_kv"), keyHeads);
        describeWindowedRotary(m_model);

        const Config& rotary = m_model.rotary;
        if (scalingOf(rotary) != "proportional" || (rotary.has("factor") && rotary.number("factor") != 1))
            rotary.refuse("rope_type", R"(only "proportional", with no factor, in the layers without a window)");
        // Only the first frequencies turn. llama.cpp divides each by its factor, so a huge one stops it.
        std::vector<float> factors(std::min<uint64_t>(m_global.head.value / 2, 1 << 16), 1e30F);
        const double share =
            rotary.has("partial_rotary_factor") ? std::clamp(rotary.number("partial_rotary_factor"), 0.0, 1.0) : 1;
        std::fill_n(factors.begin(), static_cast<size_t>(share * static_cast<double>(factors.size())), 1.0F);
        m_model.root.put("rope_freqs.weight", arrayOf(factors));
    }

    void attention(const Module& module, size_t number) const
    {
        const Size& head = m_isWindowed[number] ? m_model.head : m_global.head;
        const Sizes keyShape{(m_isWindowed[number] ? m_model.keyHeads : m_global.keyHeads) * head, m_model.width};
        module.weight("q_proj", "attn_q", {m_model.heads * head, m_model.width});
        module.weight("q_norm", "attn_q_norm", {head});
        module.weight("o_proj", "attn_output", {m_model.width, m_model.heads * head});
        // Published files have these for the shared layers too, where nothing reads them.
        if (sharesKeys(number)) {
            module.drop("k_");
            return module.drop("v_");
        }
        module.weight("k_proj", "attn_k", keyShape);
        module.weight("k_norm", "attn_k_norm", {head});
        if (m_isWindowed[number] || !m_config.flag("attention_k_eq_v"))
            module.weight("v_proj", "attn_v", keyShape);
    }

    void mixture(const Module& layer) const
    {
        const Size count = m_model.expertCount();
        const Size inner = m_config.size({"moe_intermediate_size", "expert_intermediate_size"});
        m_model.file.setCount("expert_feed_forward_length", inner.value);
        layer.weight("router.proj", "ffn_gate_inp", {count, m_model.width});
        layer.tensor("router.scale", "ffn_gate_inp.scale", {m_model.width});
        layer.tensor("router.per_expert_scale", "ffn_down_exps.scale", {count});
        m_model.norm(layer, "pre_feedforward_layernorm_2", "pre_ffw_norm_2");
        m_model.norm(layer, "post_feedforward_layernorm_1", "post_ffw_norm_1");
        m_model.norm(layer, "post_feedforward_layernorm_2", "post_ffw_norm_2");
        if (!layer.find("experts.gate_up_proj"))
            return m_model.experts(layer, inner);
        layer.tensor("experts.gate_up_proj", "ffn_gate_up_exps.weight", {count, inner * 2, m_model.width});
        layer.tensor("experts.down_proj", "ffn_down_exps.weight", {count, m_model.width, inner});
    }

    /// The small models look up a short vector for each token and layer.
    void perLayerInputs() const
    {
        const char* key = "hidden_size_per_layer_input";
        const Size length(m_config.has(key) ? m_config.count(key) : 0, {key});
        m_model.file.setCount("embedding_length_per_layer_input", length.value);
        if (length.value == 0)
            return;
        if (m_config.count("vocab_size_per_layer_input") != m_model.vocabulary.value)
            m_config.refuse("vocab_size_per_layer_input", R"(only that of "vocab_size")");
        const Module& root = m_model.root;
        root.weight("embed_tokens_per_layer", "per_layer_token_embd", {m_model.vocabulary, length * m_model.layers});
        root.weight("per_layer_model_projection", "per_layer_model_proj", {length * m_model.layers, m_model.width});
        root.weight("per_layer_projection_norm", "per_layer_proj_norm", {length});
        for (size_t number = 0; number < m_model.layers; ++number) {
            const Module layer = root.layer(number);
            layer.weight("per_layer_input_gate", "inp_gate", {length, m_model.width});
            layer.weight("per_layer_projection", "proj", {m_model.width, length});
            m_model.norm(layer, "post_per_layer_input_norm", "post_norm");
        }
    }

    TextModel& m_model;
    const Config& m_config;
    std::vector<bool> m_isWindowed;
    GlobalHeads m_global;
    uint32_t m_shared;
};

} // namespace

void convertGemma(TextModel& model)
{
    const Config& config = model.config;
    const bool isGemma2 = config.type() == "gemma2";
    model.start(isGemma2 ? "gemma2" : "gemma3");
    model.normChange = plusOne;
    if (isGemma2) {
        for (const char* key : {"attn_logit_softcapping", "final_logit_softcapping"}) {
            if (!config.has(key))
                config.refuse(key, "no way to turn it off");
            model.file.setNumber(key, config.number(key));
        }
        model.windows(config.layersOfKind("sliding_attention", 2), 2);
    } else {
        describeWindowedRotary(model);
        const Names period{"sliding_window_pattern", "_sliding_window_pattern"};
        model.windows(config.layersOfKind("sliding_attention", config.has(period) ? config.count(period) : 6), 6);
    }

    model.ends(isGemma2 ? TextModel::Head::Impossible : TextModel::Head::Optional);
    model.norm(model.root, "norm", "output_norm");
    for (size_t number = 0; number < model.layers; ++number) {
        const Module layer = model.root.layer(number);
        gemmaNorms(model, layer);
        model.attention(layer, {.hasNorms = !isGemma2});
        model.gatedMlp(layer.in("mlp."), config.size("intermediate_size"));
    }
    rescaleQueries(model, isGemma2);
}

void convertGemma4(TextModel& model)
{
    Gemma4(model).convert();
}

} // namespace tierscope::checkpoint
