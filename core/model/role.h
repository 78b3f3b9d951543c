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
    OutputHead,
    Norm,
    Bias,
    Other
};

inline bool isRouted(Role role)
{
    return role == Role::ExpertGate || role == Role::ExpertUp || role == Role::ExpertDown;
}

/// "MLP down"
std::string_view roleName(Role role);

/// The reverse, in any letter case.
std::optional<Role> roleNamed(std::string_view name);

/// Knows llama.cpp's names and the module names of common PyTorch exports.
Role roleFromName(std::string_view name);

} // namespace tierscope
