// Gemma 4's vision tower, and the conformer with which its small models hear.
#include "checkpoint/projectors.h"

#include <cmath>
#include <fmt/format.h>

namespace tierscope::checkpoint {
namespace {

/// A layer that may clamp what goes in and what comes out.
void clippedLinear(const Module& module, const Config& config, const std::string& from, const std::string& to,
                   const Sizes& shape)
{
    module.weight(from + ".linear", to, shape);
    if (!config.flag("use_clipped_linears"))
        return;
    for (const char* bound : {".input_min", ".input_max", ".output_min", ".output_max"})
        module.tensor(from + bound, to + bound, {}, [](const Array& value) { return reshaped(value, {1}); });
}

void convertGemma4Vision(const Encoders& encoders)
{
    const auto& [whole, vision, processor, file, root, textWidth, width, inner, heads, patch] = encoders;
    // llama.cpp wants a size, and takes pictures of any.
    constexpr uint64_t nominalSize = 224;
    encoders.startVision(nominalSize, 1e-6, {0, 0, 0}, {1, 1, 1});
    file.setText("vision.projector_type", "gemma4v");
    const Size head = vision.size("head_dim");
    if ((head * heads).value != width.value)
        vision.refuse("head_dim", "only the vision tower's width for each head");
    if (vision.count("num_key_value_heads") != heads.value)
        vision.refuse("num_key_value_heads", "only one for each head of the vision tower");
    if (const Config rotary = vision.rotary(); rotary.number("rope_theta") != 100)
        rotary.refuse("rope_theta", "only 100 in the vision tower");

    const Module tower = root.in("vision.", "v.");
    // transformers has a pixel's channels together, and a convolution has each channel's pixels.
    tower.weight("patch_embedder.input_proj", "patch_embd", {width, patch * patch * 3},
                 [side = patch.value](const Array& matrix) {
                     const size_t pixels = side * side;
                     return reshaped(withColumns(matrix, 3 * pixels,
                                                 [=](size_t column) { return column % pixels * 3 + column / pixels; }),
                                     {matrix.rows(), 3, side, side});
                 });
    tower.tensor("patch_embedder.position_embedding_table", "position_embd.weight",
                 {2, vision.size("position_embedding_size"), width});
    if (vision.flag("standardize")) {
        tower.tensor("std_bias", "std_bias", {width});
        tower.tensor("std_scale", "std_scale", {width});
    }
    for (size_t number = 0; number < vision.layers(); ++number) {
        const Module layer = tower.layer(number, "encoder.layers");
        layer.weight("input_layernorm", "ln1", {width});
        layer.weight("post_attention_layernorm", "attn_post_norm", {width});
        layer.weight("pre_feedforward_layernorm", "ln2", {width});
        layer.weight("post_feedforward_layernorm", "ffn_post_norm", {width});
        layer.weight("self_attn.q_norm", "attn_q_norm", {head});
        layer.weight("self_attn.k_norm", "attn_k_norm", {head});
        for (const std::string part : {"q", "k", "v", "o"})
            clippedLinear(layer, vision, fmt::format("self_attn.{}_proj", part),
                          part == "o" ? "attn_out" : "attn_" + part, {width, width});
        clippedLinear(layer, vision, "mlp.gate_proj", "ffn_gate", {inner, width});
        clippedLinear(layer, vision, "mlp.up_proj", "ffn_up", {inner, width});
        clippedLinear(layer, vision, "mlp.down_proj", "ffn_down", {width, inner});
    }
    root.weight("embed_vision.embedding_projection", "mm.input_projection", {textWidth, width});
}

void conformerLayer(const Module& layer, const Config& audio)
{
    const Size width = audio.size("hidden_size");
    const Size heads = audio.size("num_attention_heads");
    for (const auto& [from, suffix] :
         {std::pair<std::string, std::string>("feed_forward1.", ""), {"feed_forward2.", "_1"}}) {
        const Module mlp = layer.in(from);
        mlp.weight("pre_layer_norm", "ffn_norm" + suffix, {width});
        clippedLinear(mlp, audio, "ffw_layer_1", "ffn_up" + suffix, {width * 4, width});
        clippedLinear(mlp, audio, "ffw_layer_2", "ffn_down" + suffix, {width, width * 4});
        mlp.weight("post_layer_norm", "ffn_post_norm" + suffix, {width});
    }
    layer.weight("norm_pre_attn", "attn_pre_norm", {width});
    layer.weight("norm_post_attn", "attn_post_norm", {width});
    layer.weight("norm_out", "ln2", {width});

    const Module attention = layer.in("self_attn.");
    for (const std::string part : {"q", "k", "v"})
        clippedLinear(attention, audio, part + "_proj", "attn_" + part, {width, width});
    clippedLinear(attention, audio, "post", "attn_out", {width, width});
    attention.weight("relative_k_proj", "attn_k_rel", {width, width});
    attention.tensor("per_dim_scale", "per_dim_scale.weight", {Size(width.value / heads.value, (width * heads).keys)},
                     [](const Array& scales) {
                         return widened(scales,
                                        [](float value) { return value > 20 ? value : std::log1p(std::exp(value)); });
                     });

    const Module convolution = layer.in("lconv1d.");
    convolution.weight("pre_layer_norm", "conv_norm", {width});
    clippedLinear(convolution, audio, "linear_start", "conv_pw1", {width * 2, width});
    convolution.weight("depthwise_conv1d", "conv_dw", {width, 1, 5},
                       [](const Array& kernels) { return reshaped(kernels, {kernels.rows(), kernels.columns()}); });
    convolution.weight("conv_norm", "norm_conv", {width});
    clippedLinear(convolution, audio, "linear_end", "conv_pw2", {width, width});
}

void convertGemma4Audio(const Encoders& encoders)
{
    constexpr uint64_t melBins = 128;
    const Config audio = encoders.whole.part("audio_config");
    const Size width = audio.size("hidden_size");
    const Size outputs = audio.size("output_proj_dims");
    ConvertedFile& file = encoders.file;
    file.setFlag("has_audio_encoder", true);
    file.setText("audio.projector_type", "gemma4a");
    file.setCount("audio.projection_dim", encoders.textWidth.value);
    file.setCount("audio.embedding_length", width.value);
    file.setCount("audio.feed_forward_length", (width * 4).value);
    file.setCount("audio.block_count", audio.layers());
    file.setCount("audio.attention.head_count", audio.count("num_attention_heads"));
    file.setCount("audio.num_mel_bins", melBins);
    file.setNumber("audio.attention.layer_norm_epsilon", audio.number("rms_norm_eps"));

    const Module tower = encoders.root.in("audio_tower.", "a.");
    const Module front = tower.in("subsample_conv_projection.");
    front.weight("layer0.conv", "conv1d.0", {128, 1, 3, 3});
    front.weight("layer0.norm", "conv1d.0.norm", {128});
    front.weight("layer1.conv", "conv1d.1", {32, 128, 3, 3});
    front.weight("layer1.norm", "conv1d.1.norm", {32});
    front.weight("input_proj_linear", "input_projection", {width, melBins / 4 * 32},
                 [](const Array& matrix) { return widened(matrix); });
    for (size_t number = 0; number < audio.layers(); ++number)
        conformerLayer(tower.layer(number), audio);
    tower.biased("output_proj", "pre_encode.out", {outputs, width});
    encoders.root.weight("embed_audio.embedding_projection", "mm.a.input_projection", {encoders.textWidth, outputs});
}

} // namespace

void convertGemma4Encoders(const Encoders& encoders)
{
    convertGemma4Vision(encoders);
    if (encoders.root.has("audio_tower."))
        convertGemma4Audio(encoders);
}

} // namespace tierscope::checkpoint
