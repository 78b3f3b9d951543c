#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tierscope::gguf {

/// What a llama-quantize command may end in. Tierscope has a preset for only some.
struct CommandType {
    std::string_view name;
    uint32_t number = 0;
    /// The tier of most tensors, or nothing where they are copied.
    std::string_view base;
    /// Where they differ from the base. These are used only for want of a preset.
    std::string_view output;
    std::string_view embedding;
    std::string_view experts;
};

/// By its name or an alias in any letter case, or by its number.
std::optional<CommandType> findCommandType(std::string_view word);

} // namespace tierscope::gguf
