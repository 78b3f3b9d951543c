#pragma once

#include "runtimes/runner.h"

namespace tierscope {

/// Its runner is resources/eval/onnx_runner.py, which stays up between runs. Making one is an Error if no
/// Python can run that.
const Runtime& onnxRuntime();

} // namespace tierscope
