// The families from before Llama, with biases throughout and layer norms.
#include "checkpoint/families.h"
#include "checkpoint/rotary.h"

namespace tierscope::checkpoint {

void convertGpt2(TextModel& model)
{
    const Size& width = model.width;
    const Size inner = model.config.has("n_inner") ? model.config.size("n_inner") : width * 4;
    model.start("gpt2");
    model.file.setCount("feed_forward_length", inner.value);

    model.ends(TextModel::Head::Optional, "wte");
    model.root.weight("wpe", "position_embd", {model.config.size({"max_position_embeddings", "n_positions"}), width});
    model.root.biased("ln_f", "output_norm", {width});
    for (size_t number = 0; number < model.layers; ++number) {
        const Module layer = model.root.layer(number, "h");
        // A Conv1D module holds a column for each output.
        const auto turned = [&](const std::string& from, const std::string& to, const Size& outputs,
                                const Size& inputs) {
            layer.weight(from, to, {inputs, outputs}, transposed);
            layer.tensor(from + ".bias", to + ".bias", {outputs});
        };
        layer.biased("ln_1", "attn_norm", {width});
        turned("attn.c_attn", "attn_qkv", width * 3, width);
        turned("attn.c_proj", "attn_output", width, width);
        layer.biased("ln_2", "ffn_norm", {width});
        turned("mlp.c_fc", "ffn_up", inner, width);
        turned("mlp.c_proj", "ffn_down", width, inner);
    }
}

void convertNeox(TextModel& model)
{
    const Size& width = model.width;
    const Size inner = model.config.size("intermediate_size");
    model.start("gptneox");
    model.file.setCount("rope.dimension_count", rotatedDimensions(model));
    model.file.setFlag("use_parallel_residual", model.config.flag("use_parallel_residual"));

    // transformers has each head's query, key and value together, and llama.cpp all the queries first.
    const Change byProjection = [head = model.head.value, all = (model.head * model.heads).value](const Array& array) {
        return withRows(array, array.shape,
                        [=](size_t row) { return (row % all / head * 3 + row / all) * head + row % head; });
    };
    model.ends(TextModel::Head::Required, "embed_in", model.root.has("lm_head.") ? "lm_head" : "embed_out");
    model.root.biased("final_layer_norm", "output_norm", {width});
    for (size_t number = 0; number < model.layers; ++number) {
        const Module layer = model.root.layer(number);
        layer.biased("input_layernorm", "attn_norm", {width});
        layer.biased("attention.query_key_value", "attn_qkv", {model.head * model.heads * 3, width}, true,
                     byProjection);
        layer.biased("attention.dense", "attn_output", {width, width});
        layer.biased("post_attention_layernorm", "ffn_norm", {width});
        layer.biased("mlp.dense_h_to_4h", "ffn_up", {inner, width});
        layer.biased("mlp.dense_4h_to_h", "ffn_down", {width, inner});
    }
}

void convertBert(TextModel& model)
{
    const Size& width = model.width;
    const Size inner = model.config.size("intermediate_size");
    const Size kinds = model.config.size("type_vocab_size");
    model.start("bert");
    model.file.setFlag("attention.causal", false);
    model.file.keys.addInteger("tokenizer.ggml.token_type_count", static_cast<uint32_t>(kinds.value));

    // Embeddings come from before these heads.
    model.root.drop("pooler.");
    model.root.drop("cls.");
    const Module embeddings = model.root.in("embeddings.");
    embeddings.weight("word_embeddings", "token_embd", {model.vocabulary, width});
    embeddings.weight("position_embeddings", "position_embd", {model.config.size("max_position_embeddings"), width});
    embeddings.weight("token_type_embeddings", "token_types", {kinds, width});
    embeddings.biased("LayerNorm", "token_embd_norm", {width});
    for (size_t number = 0; number < model.layers; ++number) {
        const Module layer = model.root.layer(number, "encoder.layer");
        layer.biased("attention.self.query", "attn_q", {width, width});
        layer.biased("attention.self.key", "attn_k", {width, width});
        layer.biased("attention.self.value", "attn_v", {width, width});
        layer.biased("attention.output.dense", "attn_output", {width, width});
        layer.biased("attention.output.LayerNorm", "attn_output_norm", {width});
        layer.biased("intermediate.dense", "ffn_up", {inner, width});
        layer.biased("output.dense", "ffn_down", {width, inner});
        layer.biased("output.LayerNorm", "layer_output_norm", {width});
    }
}

} // namespace tierscope::checkpoint
