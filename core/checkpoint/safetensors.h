#pragma once

#include "checkpoint/array.h"
#include "checkpoint/folder.h"

namespace tierscope::checkpoint {

inline constexpr std::string_view kIndexName = "model.safetensors.index.json";

/// From a file's first bytes.
bool looksLikeSafetensors(std::string_view head);

struct Shards {
    std::vector<InputFilePtr> files;
    Arrays arrays;
};

/// Reads the headers of a file or, given any shard that the folder's index lists, of its whole set.
Shards readShards(const InputFilePtr& file, Folder& folder);

/// The first shard that the folder's index lists. Null if it has no index.
InputFilePtr firstShardIn(Folder& folder);

} // namespace tierscope::checkpoint
