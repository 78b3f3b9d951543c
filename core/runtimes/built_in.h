#pragma once

#include <string_view>

/// The files of resources/eval, compiled in.
namespace tierscope {

/// Model-written prose on mixed subjects.
std::string_view builtInText();
/// Model-written and model-labelled, as JSON Lines.
std::string_view builtInQuestions();
std::string_view onnxRunnerScript();
/// The pinned packages that the script needs.
std::string_view onnxRunnerRequirements();

} // namespace tierscope
