#pragma once

#include "gguf/read/gguf_source.h"

namespace tierscope::checkpoint {

/// Opens a safetensors file, or the set that it is a shard of, as the GGUF file that it converts to. That file is never
/// written: its bytes are made as they are read. One that cannot be converted opens with its own names, for inspection.
/// `path` is what the user named.
std::unique_ptr<gguf::GgufSource> readSource(const InputFilePtr& file, const std::filesystem::path& path);

} // namespace tierscope::checkpoint
