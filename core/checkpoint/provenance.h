#pragma once

#include "checkpoint/folder.h"
#include "gguf/write/container.h"

namespace tierscope::checkpoint {

/// The licence, base models, languages and tags of the model card. Returns a sentence if it could not be read, since a
/// model runs without them.
std::vector<std::string> describeProvenance(Folder& folder, gguf::Container& file);
/// From generation_config.json.
void describeSampling(const nlohmann::json& settings, gguf::Container& file);

} // namespace tierscope::checkpoint
