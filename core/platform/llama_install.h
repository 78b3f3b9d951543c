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

/// Where Tierscope keeps a llama.cpp of its own. It may not exist.
std::filesystem::path ownLlamaFolder();
/// A line for this system's shell that installs llama.cpp with its headers.
std::string llamaInstallLine();

/// What a program needs to be linked to one llama.cpp.
struct LlamaLibraries {
    /// libllama, libggml and libggml-base.
    std::vector<std::filesystem::path> libraries;
    std::vector<std::filesystem::path> headerFolders;
    /// The name of the first file that was not found, or empty.
    std::string missing;
};

/// Those of the install or checkout that this program is part of.
LlamaLibraries llamaLibrariesOf(const std::filesystem::path& program);

/// The files from which its programs take options, whether or not they exist.
std::vector<std::filesystem::path> llamaConfigFiles();
/// This process's environment variables that its programs read, as "NAME=value", in order.
std::vector<std::string> llamaVariables();

} // namespace tierscope
