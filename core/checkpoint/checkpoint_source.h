#pragma once

#include "base/file_tree.h"
#include "gguf/read/gguf_source.h"

namespace tierscope::checkpoint {

/// A safetensors file, and where its neighbours are.
struct Place {
    std::shared_ptr<const FileTree> tree;
    InputFilePtr file;
};

/// Takes an adapter's "base_model_name_or_path" and "revision".
using BaseFinder = std::function<Place(const std::string&, const std::string&)>;

/// Opens a safetensors file, or the set that it is a shard of, as the GGUF file that it converts to. That file is never
/// written: its bytes are made as they are read. An adapter opens merged into its base model. One that cannot be
/// converted opens with its own names, for inspection. `path` is what the user named.
std::unique_ptr<gguf::GgufSource> readSource(const Place& place, const std::filesystem::path& path,
                                             const BaseFinder& findBase);

} // namespace tierscope::checkpoint
