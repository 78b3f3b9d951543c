#pragma once

#include <string_view>
#include <vector>

/// The files of resources/eval, resources/convert and resources/runtime, compiled in.
namespace tierscope {

/// Model-written prose on mixed subjects.
std::string_view builtInText();
/// Model-written prose, chat, code and data in many languages, as JSON Lines.
std::string_view builtInCalibrationText();
/// Model-written prompts for a chat model, a line each.
std::string_view builtInChats();
/// Model-written and model-labelled, as JSON Lines.
std::string_view builtInQuestions();
/// The pinned packages that the scripts need.
std::string_view onnxRunnerRequirements();
/// What becomes of each setting of each transformers model type that is converted, as JSON.
std::string_view builtInModelTypes();
/// The transformers classes that llama.cpp's converter knows, a line each. "+" follows one that has a projector.
std::string_view upstreamClasses();
/// The Python script that installs and runs that converter.
std::string_view upstreamScript();

/// The CMake project that builds llama.cpp.
std::string_view runtimeProject();

using NamedTexts = std::vector<std::pair<std::string_view, std::string_view>>;

/// The Python modules that run ONNX models.
NamedTexts onnxScripts();
/// The files of app/capture.
NamedTexts captureSources();

} // namespace tierscope
