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

/// Reads the headers of a file or, given any shard that the folder's index lists or that is numbered, of its whole set.
Shards readShards(const InputFilePtr& file, Folder& folder);

/// The name of the file that a folder is opened by or, if they are not one set, all that there are.
std::vector<std::filesystem::path> checkpointsIn(Folder& folder);

} // namespace tierscope::checkpoint
