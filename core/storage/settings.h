#pragma once

#include <filesystem>
#include <string>

namespace tierscope {

/// The folder that holds llama.cpp.
inline constexpr const char* kLlamaCppSetting = "llama_cpp";
/// Passed on to every llama.cpp program, such as "-ngl 99".
inline constexpr const char* kLlamaArgumentsSetting = "llama_args";
/// A Python that has onnxruntime and tokenizers, to use in place of Tierscope's own environment.
inline constexpr const char* kPythonSetting = "python";
/// What stands before each question.
inline constexpr const char* kInstructionSetting = "instruction";

/// The most that the cache may hold, as a size is typed.
inline constexpr const char* kCacheLimitSetting = "cache_limit";

/// The file of the settings that the window and the command line share.
std::filesystem::path settingsPath();
/// Empty where unset.
std::string readSetting(const char* key);
void writeSetting(const char* key, const std::string& value);

/// Migrates a setting that names a library: it becomes that one's folder if llama.cpp is there, and is otherwise unset.
std::filesystem::path readLlamaFolder();

} // namespace tierscope
