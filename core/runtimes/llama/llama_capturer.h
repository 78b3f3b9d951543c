#pragma once

#include "runtimes/runner.h"

namespace tierscope {

/// Whether a GGUF model turns a passage into a vector, and does not predict tokens.
bool givesEmbeddings(const Source& source);

/// Runs the model in tierscope-capture, a small program that is linked to the user's libllama.
std::unique_ptr<Capturer> makeLlamaCapturer(const Source& source, const RunnerOptions& options, const Task& task);

/// app/capture/job.h describes the helper's job.
void addToJob(std::string& job, std::string_view key, std::string value);

} // namespace tierscope
