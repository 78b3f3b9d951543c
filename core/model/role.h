#pragma once

#include <cstdint>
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

/// "MLP down"
std::string_view roleName(Role role);

/// Knows llama.cpp's names and the module names of common PyTorch exports.
Role roleFromName(std::string_view name);

} // namespace tierscope
