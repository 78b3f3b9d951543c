#pragma once

#include "eval/runner.h"
#include "model/model.h"

namespace tierscope {

/// Runs resources/eval/onnx_runner.py, which stays up between runs. Throws MissingEnvironment if no Python can.
std::unique_ptr<Runner> makeOnnxRunner(const Model& model, const RunnerOptions& options, const Task& task);

} // namespace tierscope
