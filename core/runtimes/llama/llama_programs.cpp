#include "runtimes/llama/llama_programs.h"

#include "base/error.h"
#include "base/text.h"
#include "platform/local_file.h"
#include "platform/system.h"
#include "storage/settings.h"

#include <fmt/format.h>

#include <algorithm>

namespace tierscope {

LlamaPrograms::LlamaPrograms(const std::string& extraArguments)
    : m_extra(wordsOf(extraArguments.empty() ? readSetting(kLlamaArgumentsSetting) : extraArguments))
{
    // Some builds listen on every --host that they are given.
    if (std::ranges::any_of(m_extra, [](const std::string& word) { return word.starts_with("--host"); }))
        throw UsageError("llama.cpp's arguments may not include --host: its server is only ever bound to 127.0.0.1.");
}

std::filesystem::path LlamaPrograms::find(std::string_view name)
{
    if (const std::filesystem::path chosen = readSetting(kLlamaCppSetting); !chosen.empty()) {
        std::error_code ignored;
        const auto folder = std::filesystem::is_directory(chosen, ignored) ? chosen : chosen.parent_path();
        for (const char* step : {".", "bin", "../bin", "build/bin"}) {
            if (std::filesystem::is_regular_file(folder / step / name, ignored))
                return (folder / step / name).lexically_normal();
        }
        // The setting may name a lone libggml-base. A folder names a build, which another must not stand in for.
        if (!std::filesystem::is_regular_file(chosen, ignored))
            failOn(chosen, fmt::format("the settings name this as llama.cpp's folder, and it holds no {}", name));
    }
    if (const auto program = findOnPath(name))
        return *program;
    throw Error(
        fmt::format("Running a GGUF model needs {}: install llama.cpp, and put it on PATH or name its folder as "
                    "\"{}\" in {}.",
                    name, kLlamaCppSetting, printable(settingsPath().string())));
}

std::vector<std::string> LlamaPrograms::command(std::string_view name, const std::filesystem::path& model,
                                                const Task& task, const std::vector<std::string>& required) const
{
    std::vector<std::string> words{std::filesystem::absolute(find(name)).string(), "-t", std::to_string(task.threads)};
    words.insert(words.end(), m_extra.begin(), m_extra.end());
    words.insert(words.end(), {"-m", std::filesystem::absolute(model).string()});
    words.insert(words.end(), required.begin(), required.end());
    return words;
}

std::string LlamaPrograms::identity() const
{
    return fmt::format("{} {}", LocalFile(find("llama-perplexity")).identity(), fmt::join(m_extra, " "));
}

bool LlamaPrograms::usesOtherMachines() const
{
    return std::ranges::count(m_extra, "--rpc") > 0;
}

} // namespace tierscope
