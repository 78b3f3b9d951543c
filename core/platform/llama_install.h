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

/// Where a package has Tierscope's own llama.cpp, and where setup builds it. Neither need exist.
std::filesystem::path packagedLlamaFolder();
std::filesystem::path ownLlamaFolder();
/// In the first of those that has it.
std::optional<LlamaProgram> findOurLlama(std::string_view name);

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
