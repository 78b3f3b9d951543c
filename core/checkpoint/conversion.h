#pragma once

#include "checkpoint/array.h"
#include "checkpoint/folder.h"
#include "gguf/write/container.h"

namespace tierscope::checkpoint {

/// What llama.cpp's converter would write.
struct Conversion {
    /// With its keys, and no tensors yet.
    gguf::Container file;
    Arrays tensors;
    std::vector<std::string> notes;
};

/// Throws, with the cause, if the family, the tokenizer or any tensor is not known. `config` is config.json, or null.
Conversion convert(const Arrays& arrays, const nlohmann::json& config, Folder& folder);

} // namespace tierscope::checkpoint
