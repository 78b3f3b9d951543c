#pragma once

#include <string>

namespace tierscope {

/// The folder that holds llama.cpp, or the path of its libggml-base.
inline constexpr const char* kLlamaCppSetting = "llama_cpp";

/// Settings that the window and the command line share, in settings.json. Empty where unset.
std::string readSetting(const char* key);
void writeSetting(const char* key, const std::string& value);

} // namespace tierscope
