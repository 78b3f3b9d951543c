// The families give the tensors and keys that convert_hf_to_gguf.py of llama.cpp 1.0.0 gives.
#include "checkpoint/families.h"

#include "base/text.h"
#include "checkpoint/rotary.h"

#include <fmt/format.h>

namespace tierscope::checkpoint {
namespace {

using enum KeyRule::Type;

void requireRows(const Config& config, std::string_view name, const Array& array, uint64_t rows)
{
    if (array.shape.empty() || array.shape.size() > 2 || array.shape.front() != rows)
        config.fail(fmt::format("by this, tensor {} should have {} rows, and its shape is {}", name, rows,
                                formatShape(array.shape)));
}

/// llama.cpp rotates neighbouring rows of a head, where transformers rotates rows half a head apart.
Array pairRotaryRows(const Config& config, std::string_view name, const Array& array)
{
    const bool isKey = contains(name, ".attn_k.");
    if (!isKey && !contains(name, ".attn_q."))
        return array;
    const size_t head = config.headSize() / 2 * size_t{2};
    requireRows(config, name, array,
                head * (isKey ? config.count({"num_key_value_heads", "num_attention_heads"}) : config.heads()));
    return withRows(array, array.shape,
                    [head](size_t row) { return row - row % head + row % head / 2 + row % 2 * (head / 2); });
}

/// transformers has each head's query, key and value together, and llama.cpp all the queries first.
Array groupByProjection(const Config& config, std::string_view name, const Array& array)
{
    if (!contains(name, ".attn_qkv."))
        return array;
    const size_t head = config.headSize();
    const size_t width = head * config.heads();
    requireRows(config, name, array, 3 * width);
    return withRows(array, array.shape,
                    [=](size_t row) { return (row % width / head * 3 + row / width) * head + row % head; });
}

/// Its layers are Conv1D modules, which hold a column for each output.
Array turnLayers(const Config& /*config*/, std::string_view name, const Array& array)
{
    return name.starts_with("blk.") && array.shape.size() == 2 ? transposed(array) : array;
}

Array addOneToNorms(const Config& /*config*/, std::string_view name, const Array& array)
{
    return name.ends_with("norm.weight") ? widened(array, 1) : array;
}

void completeLlama(const Config& config, gguf::Container& file, Arrays& tensors)
{
    file.addInteger(file.ownKey("vocab_size"), config.count("vocab_size"));
    file.addInteger(file.ownKey("rope.dimension_count"), config.headSize());
    if (config.rotaryScaling() == "llama3")
        tensors["rope_freqs.weight"] = llama3Factors(config);
}

void completePhi(const Config& config, gguf::Container& file, Arrays& tensors)
{
    const uint32_t dimensions = rotatedDimensions(config);
    file.addInteger(file.ownKey("rope.dimension_count"), dimensions);
    file.addInteger(file.ownKey("attention.sliding_window"),
                    config.has("sliding_window") ? config.count("sliding_window") : 0);
    if (config.has("long_factor"))
        addLongRotaryFactors(config, dimensions, file, tensors);
}

void completeGemma3(const Config& config, gguf::Container& file, Arrays& /*tensors*/)
{
    if (config.firstOf({"sliding_window_pattern", "_sliding_window_pattern"}) != 1)
        file.addInteger(file.ownKey("attention.sliding_window"), config.count("sliding_window"));
}

void completeGpt2(const Config& config, gguf::Container& file, Arrays& /*tensors*/)
{
    if (!config.has("n_inner"))
        file.addInteger(file.ownKey("feed_forward_length"), 4 * config.width());
}

void completeNeox(const Config& config, gguf::Container& file, Arrays& /*tensors*/)
{
    file.addInteger(file.ownKey("rope.dimension_count"), rotatedDimensions(config));
}

std::vector<Family> makeFamilies()
{
    constexpr std::string_view llamaDefaults =
        R"({"rope_theta": 1e4, "rms_norm_eps": 1e-6, "max_position_embeddings": 2048})";
    const std::vector<KeyRule> granite{{"attention.scale", Number, "attention_multiplier"},
                                       {"embedding_scale", Number, "embedding_multiplier"},
                                       {"residual_scale", Number, "residual_multiplier"},
                                       {"logit_scale", Number, "logits_scaling"}};
    const std::vector<KeyRule> qwenExperts{
        {"expert_feed_forward_length", Count, "moe_intermediate_size"},
        {"expert_shared_feed_forward_length", Count, "shared_expert_intermediate_size"}};
    const std::vector<NameRule> gemma{{"post_attention_layernorm", "post_attention_norm"},
                                      {"pre_feedforward_layernorm", "ffn_norm"},
                                      {"post_feedforward_layernorm", "post_ffw_norm"}};
    std::vector<NameRule> tiedGemma = gemma;
    tiedGemma.emplace_back("lm_head", "");
    return {
        {"llama",
         "LlamaForCausalLM LLaMAForCausalLM LlamaModel MistralForCausalLM",
         llamaDefaults,
         {},
         {},
         pairRotaryRows,
         completeLlama},
        {"llama",
         "MixtralForCausalLM",
         R"({"rope_theta": 1e6, "rms_norm_eps": 1e-5})",
         {},
         {},
         pairRotaryRows,
         completeLlama},
        {"granite", "GraniteForCausalLM", llamaDefaults, {}, granite, pairRotaryRows, completeLlama},
        {"granitemoe", "GraniteMoeForCausalLM", llamaDefaults, {}, granite, pairRotaryRows, completeLlama},
        {"qwen2", "Qwen2ForCausalLM Qwen2Model", llamaDefaults},
        {"qwen2moe", "Qwen2MoeForCausalLM", llamaDefaults, {}, qwenExperts},
        {"qwen3", "Qwen3ForCausalLM Qwen3Model", R"({"rope_theta": 1e4, "rms_norm_eps": 1e-6, "head_dim": 128})"},
        {"qwen3moe", "Qwen3MoeForCausalLM", llamaDefaults, {}, qwenExperts},
        {"gemma2",
         "Gemma2ForCausalLM",
         R"({"head_dim": 256, "rms_norm_eps": 1e-6, "sliding_window": 4096, "attn_logit_softcapping": 50, "final_logit_softcapping": 30})",
         tiedGemma,
         {{"attn_logit_softcapping", Number, "attn_logit_softcapping"},
          {"final_logit_softcapping", Number, "final_logit_softcapping"},
          {"attention.sliding_window", Count, "sliding_window"}},
         addOneToNorms},
        {"gemma3",
         "Gemma3ForCausalLM Gemma3ForConditionalGeneration",
         R"({"vocab_size": 262208, "max_position_embeddings": 131072, "num_attention_heads": 8, "num_key_value_heads": 4,
             "head_dim": 256, "rms_norm_eps": 1e-6, "rope_theta": 1e6, "rope_local_base_freq": 1e4, "sliding_window": 4096})",
         gemma,
         {{"final_logit_softcapping", Number, "final_logit_softcapping"},
          {"rope.freq_base_swa", Number, "rope_local_base_freq"}},
         addOneToNorms,
         completeGemma3},
        {"phi3",
         "Phi3ForCausalLM",
         R"({"rope_theta": 1e4, "rms_norm_eps": 1e-5, "original_max_position_embeddings": 4096})",
         {{"self_attn.qkv_proj", "attn_qkv"}, {"mlp.gate_up_proj", "ffn_up"}},
         {{"rope.scaling.original_context_length", Count, "original_max_position_embeddings"}},
         nullptr,
         completePhi},
        {"gpt2",
         "GPT2LMHeadModel",
         R"({"layer_norm_epsilon": 1e-5})",
         {{"wte", "token_embd"},
          {"wpe", "position_embd"},
          {"ln_f", "output_norm"},
          {"ln_1", "attn_norm"},
          {"ln_2", "ffn_norm"},
          {"attn.c_attn", "attn_qkv"},
          {"attn.c_proj", "attn_output"},
          {"mlp.c_fc", "ffn_up"},
          {"mlp.c_proj", "ffn_down"},
          {"attn", ""},
          {"attn.masked_bias", ""}},
         {},
         turnLayers,
         completeGpt2},
        {"gptneox",
         "GPTNeoXForCausalLM",
         R"({"rotary_pct": 0.25, "use_parallel_residual": true, "layer_norm_eps": 1e-5})",
         {{"embed_in", "token_embd"},
          {"embed_out", "output"},
          {"final_layer_norm", "output_norm"},
          {"attention.query_key_value", "attn_qkv"},
          {"attention.dense", "attn_output"},
          {"mlp.dense_h_to_4h", "ffn_up"},
          {"mlp.dense_4h_to_h", "ffn_down"},
          {"attention", ""},
          {"attention.masked_bias", ""},
          {"attention.rotary_emb.inv_freq", ""}},
         {{"use_parallel_residual", Flag, "use_parallel_residual"}},
         groupByProjection,
         completeNeox},
        {"bert",
         "BertModel BertForMaskedLM",
         R"({"layer_norm_eps": 1e-12, "type_vocab_size": 2, "is_causal": false})",
         {{"embeddings.word_embeddings", "token_embd"},
          {"embeddings.position_embeddings", "position_embd"},
          {"embeddings.token_type_embeddings", "token_types"},
          {"embeddings.LayerNorm", "token_embd_norm"},
          {"attention.self.query", "attn_q"},
          {"attention.self.key", "attn_k"},
          {"attention.self.value", "attn_v"},
          {"attention.output.dense", "attn_output"},
          {"attention.output.LayerNorm", "attn_output_norm"},
          {"intermediate.dense", "ffn_up"},
          {"output.dense", "ffn_down"},
          {"output.LayerNorm", "layer_output_norm"},
          {"embeddings.position_ids", ""},
          {"pooler.dense", ""}}},
    };
}

} // namespace

const Family* familyOf(std::string_view className)
{
    static const std::vector<Family> families = makeFamilies();
    const auto found = std::ranges::find_if(
        families, [&](const Family& family) { return std::ranges::count(wordsOf(family.classes), className) > 0; });
    return found == families.end() ? nullptr : &*found;
}

} // namespace tierscope::checkpoint
