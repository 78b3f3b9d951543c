#include "checkpoint/families.h"
#include "checkpoint/rotary.h"

namespace tierscope::checkpoint {
namespace {

std::string_view llamaArchitectureOf(const TextModel& model)
{
    const std::string& type = model.config.type();
    if (type == "ministral3" || model.whole.type() == "mistral3")
        return "mistral3";
    return type.starts_with("granite") || type == "smollm3" ? std::string_view(type) : "llama";
}

void describeGraniteScales(const TextModel& model)
{
    model.file.setNumber("attention.scale", model.config.number("attention_multiplier"));
    model.file.setNumber("embedding_scale", model.config.number("embedding_multiplier"));
    model.file.setNumber("residual_scale", model.config.number("residual_multiplier"));
    model.file.setNumber("logit_scale", model.config.number("logits_scaling"));
}

/// llama.cpp leaves every fourth layer of SmolLM3 without rotary positions, whatever the file says.
void describeUnrotatedLayers(const TextModel& model)
{
    constexpr uint32_t period = 4;
    const Config& config = model.config;
    std::vector<bool> isRotated;
    isRotated.reserve(model.layers);
    for (uint32_t layer = 0; layer < model.layers; ++layer)
        isRotated.push_back((layer + 1) % period != 0);
    if (!config.has("no_rope_layers")) {
        if (config.count("no_rope_layer_interval") != period)
            config.refuse("no_rope_layer_interval", "only 4");
    } else if (const std::vector<float> stated = config.numbers("no_rope_layers");
               stated.size() < isRotated.size() || !std::equal(isRotated.begin(), isRotated.end(), stated.begin())) {
        config.refuse("no_rope_layers", "a 0 only for every fourth layer");
    }
    model.file.keys.addBools(model.file.keys.ownKey("attention.rope_pattern"), isRotated);
}

void llamaMixture(const TextModel& model, const Module& layer, const Size& inner)
{
    const Module mlp = layer.in(layer.has("block_sparse_moe.") ? "block_sparse_moe." : "mlp.");
    const Size count = model.expertCount();
    const char* router = mlp.has("router.layer.") ? "router.layer" : mlp.has("router.") ? "router" : "gate";
    mlp.weight(router, "ffn_gate_inp", {count, model.width});
    if (!mlp.has("input_linear."))
        return model.experts(mlp, inner);
    model.splitExperts(mlp, mlp.take("input_linear.weight", {count, inner * 2, model.width}));
    mlp.weight("output_linear", "ffn_down_exps", {count, model.width, inner});
}

/// Its gate and up rows take turns. Floats have a column for each output, and MXFP4 blocks a row.
void gptOssExperts(const TextModel& model, const Module& experts)
{
    const Size count = model.expertCount();
    const Size inner = model.config.size("intermediate_size");
    const auto matrices = [&](const std::string& name, const Size& rows, const Size& columns) -> std::optional<Array> {
        if (const Array* found = experts.find(name); found && !found->isPlainFloats())
            return experts.take(name, {count, rows, columns});
        const std::optional<Array> turned = experts.take(name, {count, columns, rows});
        return turned ? std::optional(eachTransposed(*turned)) : std::nullopt;
    };
    const std::optional<Array> both = matrices("gate_up_proj", inner * 2, model.width);
    const std::optional<Array> biases = experts.take("gate_up_proj_bias", {count, inner * 2});
    for (size_t half = 0; both && biases && half < 2; ++half) {
        const std::string name = half == 0 ? "ffn_gate_exps" : "ffn_up_exps";
        const auto sourceOf = [half](size_t place) { return 2 * place + half; };
        experts.put(name + ".weight", withRows(*both, {count.value, inner.value, model.width.value}, sourceOf));
        experts.put(name + ".bias", withColumns(*biases, inner.value, sourceOf));
    }
    if (const std::optional<Array> down = matrices("down_proj", model.width, inner))
        experts.put("ffn_down_exps.weight", *down);
    experts.tensor("down_proj_bias", "ffn_down_exps.bias", {count, model.width});
}

} // namespace

void convertLlama(TextModel& model)
{
    const Config& config = model.config;
    const std::string& type = config.type();
    model.start(llamaArchitectureOf(model));
    model.file.setCount("vocab_size", model.vocabulary.value);
    model.file.setCount("rope.dimension_count", model.head.value);
    if (type.starts_with("granite"))
        describeGraniteScales(model);
    else if (type == "smollm3")
        describeUnrotatedLayers(model);
    else if (type == "ministral3" && model.rotary.has("llama_4_scaling_beta"))
        model.file.setNumber("attention.temperature_scale", model.rotary.number("llama_4_scaling_beta"));
    if (type != "llama")
        model.noteUnusedWindow();

    model.ends();
    model.norm(model.root, "norm", "output_norm");
    const Size inner = config.size("intermediate_size");
    const bool takesBiases = type == "llama" || type.starts_with("granite");
    const bool hasBiases = takesBiases && config.flag("attention_bias");
    for (size_t number = 0; number < model.layers; ++number) {
        const Module layer = model.root.layer(number);
        model.norm(layer, "input_layernorm", "attn_norm");
        model.attention(layer, {.hasInputBiases = hasBiases, .hasOutputBias = hasBiases, .pairsRows = true});
        model.norm(layer, "post_attention_layernorm", "ffn_norm");
        if (type == "mixtral" || type == "granitemoe")
            llamaMixture(model, layer, inner);
        else
            model.gatedMlp(layer.in("mlp."), inner, takesBiases && config.flag("mlp_bias"));
    }
}

void convertPhi3(TextModel& model)
{
    const Config& config = model.config;
    model.start("phi3");
    model.file.setCount("rope.dimension_count", rotatedDimensions(model));
    model.file.setCount("rope.scaling.original_context_length", config.count("original_max_position_embeddings"));
    model.file.setCount("attention.sliding_window", config.has("sliding_window") ? config.count("sliding_window") : 0);
    model.noteUnusedWindow();

    model.ends();
    model.norm(model.root, "norm", "output_norm");
    const Size inner = config.size("intermediate_size");
    for (size_t number = 0; number < model.layers; ++number) {
        const Module layer = model.root.layer(number);
        model.norm(layer, "input_layernorm", "attn_norm");
        layer.weight("self_attn.qkv_proj", "attn_qkv", {(model.heads + model.keyHeads * 2) * model.head, model.width});
        layer.weight("self_attn.o_proj", "attn_output", {model.width, model.heads * model.head});
        model.norm(layer, "post_attention_layernorm", "ffn_norm");
        layer.weight("mlp.gate_up_proj", "ffn_up", {inner * 2, model.width});
        layer.weight("mlp.down_proj", "ffn_down", {model.width, inner});
    }
}

void convertGptOss(TextModel& model)
{
    model.start("gpt-oss");
    model.file.setCount("expert_feed_forward_length", model.config.count("intermediate_size"));
    model.windows(model.config.layersOfKind("sliding_attention", 2), 2);

    model.ends(TextModel::Head::Required);
    model.norm(model.root, "norm", "output_norm");
    for (size_t number = 0; number < model.layers; ++number) {
        const Module layer = model.root.layer(number);
        model.norm(layer, "input_layernorm", "attn_norm");
        model.attention(layer, {.hasInputBiases = true, .hasOutputBias = true});
        layer.tensor("self_attn.sinks", "attn_sinks.weight", {model.heads});
        model.norm(layer, "post_attention_layernorm", "post_attention_norm");
        layer.biased("mlp.router", "ffn_gate_inp", {model.expertCount(), model.width});
        gptOssExperts(model, layer.in("mlp.experts."));
    }
}

} // namespace tierscope::checkpoint
