#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tierscope {

/// llama.cpp is installed either as a program for each job, or as one `llama` program with subcommands.
struct LlamaProgram {
    std::filesystem::path path;
    std::string_view subcommand;
};

/// `name` is that of the separate program, such as "llama-server", which comes first where there are both.
std::optional<LlamaProgram> findLlamaOnPath(std::string_view name);
/// The same in an install or a checkout.
std::optional<LlamaProgram> findLlamaIn(const std::filesystem::path& folder, std::string_view name);

/// The files from which its programs take options, whether or not they exist.
std::vector<std::filesystem::path> llamaConfigFiles();
/// This process's environment variables that its programs read, as "NAME=value", in order.
std::vector<std::string> llamaVariables();

} // namespace tierscope
