#pragma once

#include "model/source.h"

namespace tierscope {

/// The text of each of a run of tokens, by a GGUF model's vocabulary. A character goes to the token that completes it.
std::vector<std::string> spellTokens(const Source& source, const std::vector<uint32_t>& tokens);

} // namespace tierscope
