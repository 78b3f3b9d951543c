#pragma once

#include "base/input_file.h"

namespace tierscope::onnx {

/// Throws if the file is damaged or passes a limit on counts, lengths, dimensions or nesting. It keeps nothing, so
/// that a few bytes which would parse into gigabytes are refused before they do.
void checkLimits(const InputFilePtr& file);

} // namespace tierscope::onnx
