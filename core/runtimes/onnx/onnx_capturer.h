#pragma once

#include "runtimes/runner.h"

namespace tierscope {

/// Runs resources/eval/onnx_capture.py on a scratch copy of the model that has taps.
std::unique_ptr<Capturer> makeOnnxCapturer(const Source& source, const RunnerOptions& options, const Task& task);

} // namespace tierscope
