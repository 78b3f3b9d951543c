#pragma once

#include <string_view>
#include <vector>

/// The files of resources/eval, compiled in.
namespace tierscope {

/// Model-written prose on mixed subjects.
std::string_view builtInText();
/// Model-written prose, chat, code and data in many languages, as JSON Lines.
std::string_view builtInCalibrationText();
/// Model-written and model-labelled, as JSON Lines.
std::string_view builtInQuestions();
std::string_view onnxRunnerScript();
std::string_view onnxCaptureScript();
/// The pinned packages that the scripts need.
std::string_view onnxRunnerRequirements();

/// The names and texts of the files of app/capture.
std::vector<std::pair<std::string_view, std::string_view>> captureSources();

} // namespace tierscope
