#pragma once

#include "model/importance.h"

namespace tierscope::gguf {

/// Reads llama-imatrix's output, in its GGUF form or the legacy one, whatever the file is called.
/// What a calibration has beyond that is read only for feedback.
ImportanceFile readImportanceFile(const InputFilePtr& file, Rounding rounding = Rounding::Plain);

} // namespace tierscope::gguf
