#include "model/role.h"

#include "base/text.h"

#include <algorithm>
#include <array>
#include <vector>

namespace tierscope {
namespace {

struct RoleClue {
    Role role;
    /// Parts of a lower-case name that has a dot added at each end.
    std::vector<std::string_view> parts;
};

/// The first match wins.
const std::vector<RoleClue>& roleClues()
{
    using enum Role;
    static const std::vector<RoleClue> clues{
        {Bias, {".bias.", "_bias."}},
        {Style, {"adain", "adaln", "norm.fc.", "norm1.fc.", "norm2.fc.", "modulation"}},
        {Norm, {"norm", ".ln_", ".ln.", "_ln.", ".ln1.", ".ln2.", ".bn"}},
        {LayerInput, {".inp_gate.", "per_layer_model_proj"}},
        {DraftInput, {".eh_proj."}},
        {Projection, {".mm.", ".deepstack.", ".a.input_projection.", ".a.pre_encode."}},
        {Positions, {"position_emb", "embed_positions", ".wpe.", "pos_emb", "token_type", "rope_", "rotary"}},
        {Convolution, {"patch_emb"}},
        {Embedding,
         {"token_embd", "embed_tokens", "word_embeddings", ".wte.", ".shared.", "tok_embeddings", ".embed_in."}},
        {Router, {"ffn_gate_inp", ".router.", ".mlp.gate.", "_moe.gate."}},
        {ExpertGate, {"ffn_gate_exps", "ffn_gate_up_exps"}},
        {ExpertUp, {"ffn_up_exps"}},
        {ExpertDown, {"ffn_down_exps"}},
        {StateSpaceIn, {".ssm_in.", ".mixer.in_proj."}},
        {StateSpaceOut, {".ssm_out.", ".mixer.out_proj."}},
        {StateSpaceOther, {".ssm_", ".mixer.", ".time_mix_", ".shortconv."}},
        {AttentionQkv, {"qkv", ".c_attn.", "query_key_value", ".in_proj"}},
        {AttentionQuery, {"attn_q.", "attn_q_", ".q_proj.", ".query.", ".q_lin.", ".q.", ".wq.", ".conv_q."}},
        {AttentionKey, {"attn_k.", "attn_k_", ".k_proj.", ".key.", ".k_lin.", ".k.", ".wk.", ".conv_k."}},
        {AttentionValue,
         {"attn_v.", "attn_v_", "attn_kv_b", ".v_proj.", ".value.", ".v_lin.", "attention.v.", ".wv.", ".conv_v."}},
        {AttentionOutput,
         {"attn_out", "attn_o.", ".o_proj.", ".out_proj.", ".out_lin.", "attention.output.", "attention.o.",
          "attn.c_proj.", "attn.proj.", "attention.dense.", "attn.dense.", "attention.wo.", ".conv_o."}},
        {MlpGate, {"ffn_gate", ".gate_proj.", ".gate_up_proj.", ".wi_0.", ".w1."}},
        {MlpUp,
         {"ffn_up", ".up_proj.", ".intermediate.dense.", ".c_fc.", ".fc1.", ".lin1.", ".wi.", ".wi_1.", "h_to_4h",
          ".w3.", ".intermediate_dense.", "channel_mix_key", ".ffn.weight."}},
        {MlpDown,
         {"ffn_down", ".down_proj.", ".output.dense.", "mlp.c_proj.", ".fc2.", ".lin2.", ".wo.", "4h_to_h", ".w2.",
          ".output_dense.", "channel_mix_value", ".ffn_output."}},
        {AttentionOther, {"attn", "attention"}},
        {OutputHead, {".output.", "lm_head", ".classifier.", ".proj_out.", ".embed_out.", ".head."}},
        {Convolution, {"conv"}},
    };
    return clues;
}

} // namespace

std::string_view roleName(Role role)
{
    constexpr std::array names{"embedding",
                               "positions",
                               "attention QKV",
                               "attention query",
                               "attention key",
                               "attention value",
                               "attention output",
                               "attention, other",
                               "MLP gate",
                               "MLP up",
                               "MLP down",
                               "router",
                               "expert gate",
                               "expert up",
                               "expert down",
                               "state-space in",
                               "state-space out",
                               "state-space, other",
                               "convolution",
                               "recurrent",
                               "style",
                               "per-layer input",
                               "draft input",
                               "projection",
                               "output head",
                               "norm",
                               "bias",
                               "other",
                               "all attention",
                               "all MLP"};
    static_assert(names.size() == kRoleCount);
    return names[static_cast<size_t>(role)];
}

bool covers(Role wanted, Role role)
{
    if (wanted == Role::AllAttention)
        return role >= Role::AttentionQkv && role <= Role::AttentionOther;
    if (wanted == Role::AllMlp)
        return (role >= Role::MlpGate && role <= Role::MlpDown) || isRouted(role);
    return role == wanted;
}

std::optional<Role> roleNamed(std::string_view name)
{
    for (size_t number = 0; number < kRoleCount; ++number) {
        const std::string_view known = roleName(static_cast<Role>(number));
        if (equalsIgnoringCase(known, name) || equalsIgnoringCase(known, "all " + std::string(name)))
            return static_cast<Role>(number);
    }
    return std::nullopt;
}

Role roleFromName(std::string_view name)
{
    const std::string dotted = "." + lowerCase(name) + ".";
    for (const RoleClue& clue : roleClues()) {
        if (std::ranges::any_of(clue.parts, [&](std::string_view part) { return contains(dotted, part); }))
            return clue.role;
    }
    if (dotted.starts_with(".blk.") && dotted.ends_with(".proj.weight."))
        return Role::LayerInput;
    // Only a network's last layer goes by "fc" alone.
    return dotted.starts_with(".fc.") || dotted.starts_with(".model.fc.") ? Role::OutputHead : Role::Other;
}

} // namespace tierscope
