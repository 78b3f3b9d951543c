#pragma once

#include "actions/find_model.h"
#include "gguf/read/gguf_source.h"

namespace tierscope {

/// What llama.cpp's own converter makes of a checkpoint that Tierscope can only list. It is kept in the store.
std::unique_ptr<gguf::GgufSource> convertedUpstream(const FoundModel& found, const Source& listed, const Task& task);

} // namespace tierscope
