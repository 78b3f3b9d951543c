#pragma once

#include "checkpoint/folder.h"
#include "gguf/write/container.h"

namespace tierscope::checkpoint {

/// The "general." keys: the licence, base models, languages and tags of the model card, and the sampling settings.
/// Returns a sentence for each file that could not be read, since a model runs without them.
std::vector<std::string> describeProvenance(Folder& folder, gguf::Container& file);

} // namespace tierscope::checkpoint
