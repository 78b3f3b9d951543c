#pragma once

#include "model/importance.h"

namespace tierscope::gguf {

/// Reads llama-imatrix's output, in its GGUF form or the legacy one, whatever the file is called.
ImportanceFile readImportanceFile(const InputFilePtr& file);

} // namespace tierscope::gguf
