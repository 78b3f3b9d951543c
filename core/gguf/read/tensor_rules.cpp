// llama-quantize's lists of tensors. Both tables follow llama.cpp 1.0.0.
#include "gguf/read/tensor_rules.h"

#include "base/text.h"

#include <algorithm>
#include <re2/re2.h>

namespace tierscope::gguf {
namespace {

struct NameList {
    /// Empty for every architecture.
    std::vector<std::string_view> architectures;
    /// A name is listed if it holds one of these. "^" stands for its start, and "$" for its end.
    std::vector<std::string_view> parts;
};

bool isListed(const std::vector<NameList>& table, std::string_view architecture, std::string_view name)
{
    const std::string marked = "^" + std::string(name) + "$";
    return std::ranges::any_of(table, [&](const NameList& list) {
        return (list.architectures.empty() || std::ranges::count(list.architectures, architecture) > 0)
            && std::ranges::any_of(list.parts, [&](std::string_view part) { return contains(marked, part); });
    });
}

} // namespace

// clang-format off
bool isNeverConverted(std::string_view architecture, std::string_view name)
{
    static const std::vector<NameList> table{
        // Norms, routers, gates and small tables
        {{}, {"_norm.weight", "ffn_gate_inp.weight", "ffn_gate_tid2eid.weight", "engram_gate.weight", "altup", "laurel",
              "per_layer_model_proj", "indexer.k_proj.weight", "indexer.q_proj.weight", "^position_embd.weight$",
              "^token_types.weight$", "attn_rel_b.weight"}},
        // Convolutions
        {{}, {"ssm_conv1d", "shortconv.conv.weight", "conv2d_spatial.weight", "conv_dw", "^a.conv1d."}},
        // RWKV
        {{}, {"time_mix_first.weight", "time_mix_w0.weight", "time_mix_w1.weight", "time_mix_w2.weight",
              "time_mix_v0.weight", "time_mix_v1.weight", "time_mix_v2.weight", "time_mix_a0.weight",
              "time_mix_a1.weight", "time_mix_a2.weight", "time_mix_g1.weight", "time_mix_g2.weight",
              "time_mix_decay_w1.weight", "time_mix_decay_w2.weight", "time_mix_lerp_fused.weight"}},
        // Images and sound
        {{}, {".position_embd", ".rel_pos", ".patch_embd", ".patch_merger", "sam.pos_embd", "sam.neck.", "sam.net_",
              "^a.gen.wav.quant.", "a.rvq.codebook", "mm.a.code_embd"}},
        {{"clip"}, {"^mm.input_projection."}},
        {{"glm5-next", "kimi-k31"}, {"indexer.attn_q_b", "indexer.attn_k", "indexer.proj"}},
        {{"glm5-next", "metis16", "xing4_0"}, {"hc_"}},
        {{"glm5-next"}, {"indexer_compressor_gate", "indexer_compressor_ape", "ssm_f_a.weight", "ssm_f_b.weight",
                         "ssm_g_a.weight", "ssm_g_b.weight", "ssm_beta.weight", "attn_kv_a_mqa.weight",
                         "attn_k_b.weight", "attn_v_b.weight"}},
        {{"inkling2", "inkling2_loop"}, {"_conv.weight", "_clip.weight", "_res_query.weight", "attn_rel_bias.weight",
                                         ".loop_"}},
        {{"limite"}, {"attn_gate.weight", "attn_ve_gate.weight", "mudd_"}},
        {{"metis16"}, {"^depth_mem_", "^cont_", "stream_embd", "attn_pass_lora", "ffn_exp_embd"}},
        {{"vllm-decision2"}, {"^decision."}},
        {{"zaya1"}, {"ffn_router_", "cca_conv_grp"}},
    };
    return isListed(table, architecture, name);
}

bool hasEightBitFloor(std::string_view architecture, std::string_view name)
{
    static const std::vector<NameList> table{
        {{"glm5-next"}, {"attn_q_a", "attn_q_b", "nextn.eh_proj"}},
        {{"muse-spark"}, {"ffn_latent", "attn_gate.weight"}},
    };
    return isListed(table, architecture, name);
}
// clang-format on

std::string_view whyPresetsPassOver(Use use, const Tensor& tensor)
{
    static const RE2 encoder(R"(^(v|a|mm)\.)");
    static const RE2 gate(R"(\.ssm_(alpha|beta|ba|beta_alpha\w*)\.weight$)");
    static const RE2 block(R"((blocks?|layers)\.\d)");
    static const RE2 beforeBlocks(R"(txt_in\.|_refiner\.|\.gate\.weight$)");
    if (use == Use::Ollama && RE2::PartialMatch(tensor.name, encoder))
        return "Ollama's own quantiser leaves the encoders of pictures and sound alone";
    if (use == Use::Images
        && (tensor.shape.size() != 2 || !RE2::PartialMatch(tensor.name, block)
            || RE2::PartialMatch(tensor.name, beforeBlocks)))
        return "an image model's own quantiser takes only the matrices of its repeated blocks";
    if (RE2::PartialMatch(tensor.name, gate))
        return "a delta net's gates are tiny, and their error builds up in its state";
    return {};
}

} // namespace tierscope::gguf
