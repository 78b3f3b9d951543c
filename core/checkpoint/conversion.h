#pragma once

#include "checkpoint/array.h"
#include "checkpoint/folder.h"
#include "gguf/write/container.h"

#include <nlohmann/json.hpp>

namespace tierscope::checkpoint {

/// One GGUF file in the making.
struct ConvertedFile {
    /// With no tensors yet.
    gguf::Container keys;
    Arrays tensors;

    /// Each of these puts the architecture's name before the key.
    void setCount(std::string_view key, uint64_t value)
    {
        keys.addInteger(keys.ownKey(key), static_cast<uint32_t>(value));
    }
    void setNumber(std::string_view key, double value) { keys.addFloat(keys.ownKey(key), static_cast<float>(value)); }
    void setFlag(std::string_view key, bool value) { keys.addBool(keys.ownKey(key), value); }
    void setText(std::string_view key, std::string_view value) { keys.addText(keys.ownKey(key), value); }
};

/// A transformers model, with any adapter merged.
struct Checkpoint {
    /// Under their plain names.
    Arrays arrays;
    /// config.json, or null.
    nlohmann::json config;
    Folder& folder;
    /// Where the tokenizer and the card are, which may be an adapter's folder.
    Folder& tokenizerFolder;
    Folder& cardFolder;
};

/// What llama.cpp's converter would write.
struct Conversion {
    ConvertedFile model;
    std::optional<ConvertedFile> projector;
    /// Why a model that sees or hears has none, as an error's message.
    std::string whyNoProjector;
    std::vector<std::string> notes;
};

struct UpstreamClass {
    bool hasProjector = false;
};
/// Nothing if llama.cpp's own converter does not know this transformers class.
std::optional<UpstreamClass> upstreamClassOf(std::string_view className);

/// Throws, with the cause, unless llama.cpp would compute what transformers does. The remedy is SetUpConverter where
/// llama.cpp's own converter may know more.
Conversion convert(const Checkpoint& checkpoint);

} // namespace tierscope::checkpoint
