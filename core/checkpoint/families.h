#pragma once

#include "checkpoint/array.h"
#include "checkpoint/config.h"
#include "gguf/write/container.h"

namespace tierscope::checkpoint {

/// A GGUF key of the architecture's, and where config.json has its value.
struct KeyRule {
    enum class Type : uint8_t { Count, Number, Flag };

    std::string_view key;
    Type type;
    /// The key is left out if none has a value.
    Names names;
};

/// A module's name in transformers, without its layer, and in llama.cpp. "#" stands for an expert's number. Two names
/// with a "+" between them get half of the rows each, and an empty name drops the tensor.
using NameRule = std::pair<std::string_view, std::string_view>;

/// How one kind of transformers model becomes a GGUF file.
struct Family {
    std::string_view architecture;
    /// The "architectures" of config.json, separated by spaces.
    std::string_view classes;
    /// JSON: what transformers assumes where config.json is silent.
    std::string_view defaults;
    /// These come before the rules that all families share.
    std::vector<NameRule> names;
    std::vector<KeyRule> keys;
    /// Changes a tensor, which has its GGUF name by now.
    Array (*rearrange)(const Config&, std::string_view name, const Array&) = nullptr;
    /// Adds the keys and tensors that take arithmetic.
    void (*complete)(const Config&, gguf::Container&, Arrays&) = nullptr;
};

/// Null if the class is of no known family.
const Family* familyOf(std::string_view className);

} // namespace tierscope::checkpoint
