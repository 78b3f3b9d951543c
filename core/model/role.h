#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tierscope {

enum class Role : uint8_t {
    Embedding,
    Positions,
    AttentionQkv,
    AttentionQuery,
    AttentionKey,
    AttentionValue,
    AttentionOutput,
    AttentionOther,
    MlpGate,
    MlpUp,
    MlpDown,
    Router,
    ExpertGate,
    ExpertUp,
    ExpertDown,
    StateSpaceIn,
    StateSpaceOut,
    StateSpaceOther,
    Convolution,
    Recurrent,
    /// Turns a voice, a class or a time step into the scales of a norm.
    Style,
    /// Feeds each layer a short embedding of the token, as in Gemma 4.
    LayerInput,
    /// Joins a token's embedding to the last state, for a layer that guesses at the token after.
    DraftInput,
    /// Takes an encoder's outputs to the language model's width.
    Projection,
    OutputHead,
    Norm,
    Bias,
    Other,
    // No tensor has these. A rule names them for several roles at once.
    AllAttention,
    AllMlp
};

inline constexpr size_t kRoleCount = static_cast<size_t>(Role::AllMlp) + 1;

/// Whether a tensor of that role is meant by `wanted`.
bool covers(Role wanted, Role role);

inline bool isRouted(Role role)
{
    return role == Role::ExpertGate || role == Role::ExpertUp || role == Role::ExpertDown;
}

/// "MLP down"
std::string_view roleName(Role role);

/// The reverse, in any letter case. "attention" and "MLP" stand for all of theirs.
std::optional<Role> roleNamed(std::string_view name);

/// Knows llama.cpp's names and the module names of common PyTorch exports.
Role roleFromName(std::string_view name);

} // namespace tierscope
