#pragma once

#include <filesystem>
#include <string>

namespace tierscope {

/// The folder that holds llama.cpp, or a file in it.
inline constexpr const char* kLlamaCppSetting = "llama_cpp";
/// Passed on to every llama.cpp program, such as "-ngl 99".
inline constexpr const char* kLlamaArgumentsSetting = "llama_args";
/// A Python that has onnxruntime and tokenizers, to use in place of Tierscope's own environment.
inline constexpr const char* kPythonSetting = "python";
/// What stands before each question.
inline constexpr const char* kInstructionSetting = "instruction";

/// The file of the settings that the window and the command line share.
std::filesystem::path settingsPath();
/// Empty where unset.
std::string readSetting(const char* key);
void writeSetting(const char* key, const std::string& value);

} // namespace tierscope
