// The names here follow llama.cpp 1.0.0.
#include "platform/llama_install.h"

#include "platform/system.h"

#include <algorithm>
#include <array>
#include <map>

namespace tierscope {
namespace {

template <typename Find>
std::optional<LlamaProgram> findLlamaWith(std::string_view name, const Find& find)
{
    static const std::map<std::string_view, std::string_view> subcommands{{"llama-cli", "cli"},
                                                                          {"llama-completion", "completion"},
                                                                          {"llama-fit-params", "fit-params"},
                                                                          {"llama-perplexity", "perplexity"},
                                                                          {"llama-quantize", "quantize"},
                                                                          {"llama-server", "serve"}};
    if (const auto separate = find(name))
        return LlamaProgram{*separate};
    const auto subcommand = subcommands.find(name);
    const auto single = subcommand == subcommands.end() ? std::nullopt : find("llama");
    return single ? std::optional(LlamaProgram{*single, subcommand->second}) : std::nullopt;
}

/// The first that exists, of `name` under each step from each place near the program.
std::filesystem::path findNearLlama(const std::filesystem::path& program, const std::vector<std::string>& steps,
                                    const std::string& name)
{
    std::error_code ignored;
    // Homebrew keeps ggml apart, and links both into one prefix.
    for (const auto& file : {std::filesystem::canonical(program, ignored), std::filesystem::absolute(program)}) {
        for (const char* place : {".", "..", "../..", "../../ggml"}) {
            for (const std::string& step : steps) {
                if (const auto path = (file.parent_path() / place / step / name).lexically_normal();
                    std::filesystem::exists(path, ignored))
                    return path;
            }
        }
    }
    return {};
}

} // namespace

std::filesystem::path packagedLlamaFolder()
{
    return (programFolder() / TIERSCOPE_RUNTIME_FOLDER).lexically_normal();
}

std::filesystem::path ownLlamaFolder()
{
    return std::filesystem::absolute(dataFolder() / "llama.cpp-1.0.0");
}

std::optional<LlamaProgram> findOurLlama(std::string_view name)
{
    const auto packaged = findLlamaIn(packagedLlamaFolder(), name);
    return packaged ? packaged : findLlamaIn(ownLlamaFolder(), name);
}

LlamaLibraries llamaLibrariesOf(const std::filesystem::path& program)
{
    LlamaLibraries found;
    const auto find = [&](const std::vector<std::string>& steps, const std::string& name) {
        auto path = findNearLlama(program, steps, name);
        found.missing = found.missing.empty() && path.empty() ? name : found.missing;
        return path;
    };
    for (const char* part : {"llama", "ggml", "ggml-base"})
        found.libraries.push_back(
            find({".", "lib", "lib64", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu"}, libraryFileName(part)));
    for (const char* header : {"llama.h", "ggml.h"})
        found.headerFolders.push_back(find({"include"}, header).parent_path());
    return found;
}

std::optional<LlamaProgram> findLlamaOnPath(std::string_view name)
{
    return findLlamaWith(name, findOnPath);
}

std::optional<LlamaProgram> findLlamaIn(const std::filesystem::path& folder, std::string_view name)
{
    return findLlamaWith(name, [&](std::string_view program) -> std::optional<std::filesystem::path> {
        const std::string file = programFileName(program);
        for (const char* step : {".", "bin", "../bin", "build/bin", "Library/bin"}) {
            if (std::error_code ignored; std::filesystem::is_regular_file(folder / step / file, ignored))
                return (folder / step / file).lexically_normal();
        }
        return std::nullopt;
    });
}

std::vector<std::string> llamaVariables()
{
    // With AIP_MODE, llama-server takes its port and its routes from other such variables.
    constexpr std::array starts{
        "LLAMA_ARG_", "LLAMA_API_KEY=", "LLAMA_SERVER_", "LLAMA_MOE_RANDOM_ROUTING=", "LLAMA_ATTN_ROT_", "AIP_MODE="};
    std::vector<std::string> variables = environmentVariables();
    std::erase_if(variables, [&](const std::string& variable) {
        return std::ranges::none_of(starts, [&](const char* start) { return variable.starts_with(start); });
    });
    std::ranges::sort(variables);
    return variables;
}

} // namespace tierscope
