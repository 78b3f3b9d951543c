#include "runtimes/llama/llama_programs.h"

#include "base/error.h"
#include "base/text.h"
#include "platform/console.h"
#include "platform/llama_install.h"
#include "platform/local_file.h"
#include "storage/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <ranges>

namespace tierscope {
namespace {

std::string_view hintFor(std::string_view name)
{
    return name == "llama-imatrix" ? ", which is no part of the one llama program" : "";
}

/// The arguments for a program that starts in `folder`. Their paths stay relative, since --lora-scaled takes a drive's
/// colon for its own.
std::vector<std::string> withPathsFrom(const std::filesystem::path& folder, std::vector<std::string> words)
{
    static const RE2 takesList("--((lora|control-vector)(-scaled)?|ple|shard)");
    // These may be yet to be written. Any other is told by being there.
    static const RE2 takesOutput("--(log-file|prompt-cache|.*-(path|dir))");
    const auto moved = [&](const std::filesystem::path& path) {
        return path.is_relative() ? std::filesystem::proximate(std::filesystem::current_path() / path, folder).string()
                                  : path.string();
    };
    for (size_t at = 1; at < words.size(); ++at) {
        const std::filesystem::path word = words[at];
        std::error_code ignored;
        if (RE2::FullMatch(words[at - 1], takesList)) {
            std::vector<std::string> items;
            for (const auto item : std::views::split(words[at], ',')) {
                const std::string path = moved({item.begin(), item.end()});
                items.push_back(contains(path, ",") ? '"' + path + '"' : path);
            }
            words[at] = fmt::format("{}", fmt::join(items, ","));
        } else if (RE2::FullMatch(words[at - 1], takesOutput)
                   || (word.has_extension() && std::filesystem::is_regular_file(word, ignored))) {
            words[at] = moved(word);
        }
    }
    return words;
}

} // namespace

std::optional<LlamaProgram> findLlamaProgram(std::string_view name)
{
    if (const std::filesystem::path folder = readLlamaFolder(); !folder.empty()) {
        if (auto program = findLlamaIn(folder, name))
            return program;
        failOn(folder,
               fmt::format("the settings name this as llama.cpp's folder, and it holds no {}{}", name, hintFor(name)));
    }
    const auto ours = findOurLlama(name);
    return ours ? ours : findLlamaOnPath(name);
}

bool isLlamaFromPath()
{
    return readLlamaFolder().empty() && !findOurLlama(kSampleProgram);
}

LlamaProgram requireLlamaProgram(std::string_view name)
{
    if (const auto program = findLlamaProgram(name))
        return *program;
    throw Error(fmt::format("Running a GGUF model needs llama.cpp's {}{}.", name, hintFor(name)), Remedy::SetUpLlama);
}

std::string withProgramLocated(const std::string& loadLine)
try {
    const std::string name = loadLine.substr(0, loadLine.find(' '));
    if (!name.starts_with("llama-") || findOnPath(name))
        return loadLine;
    const LlamaProgram program = requireLlamaProgram(name);
    return fmt::format("{}{}{}{}", shellProgram(program.path.string()), program.subcommand.empty() ? "" : " ",
                       program.subcommand, loadLine.substr(name.size()));
} catch (const Error&) {
    // An export needs no llama.cpp.
    return loadLine;
}

LlamaPrograms::LlamaPrograms(const std::string& extraArguments, const Task& task)
    : m_extra(wordsOf(extraArguments.empty() ? readSetting(kLlamaArgumentsSetting) : extraArguments))
{
    // Some builds listen on every --host that they are given, and --connect opens a tunnel to the server.
    for (const std::string_view option : {"--host", "--connect"}) {
        if (std::ranges::any_of(m_extra, [&](const std::string& word) { return word.starts_with(option); }))
            throw UsageError(fmt::format(
                "llama.cpp's arguments may not include {}: its server is only ever bound to 127.0.0.1.", option));
    }
    m_ambient = readAmbientOptions(m_extra);
    if (!m_ambient.withheld.empty())
        task.say(fmt::format("Not passing {} on to llama.cpp", printable(listOf(m_ambient.withheld))));
}

std::unique_ptr<ChildProcess> LlamaPrograms::start(std::string_view name, const std::filesystem::path& model,
                                                   const Task& task, const std::vector<std::string>& required,
                                                   const std::filesystem::path& folder) const
{
    return start(requireLlamaProgram(name), model, task, required, folder);
}

std::unique_ptr<ChildProcess> LlamaPrograms::start(const LlamaProgram& program, const std::filesystem::path& model,
                                                   const Task& task, const std::vector<std::string>& required,
                                                   const std::filesystem::path& folder) const
{
    std::vector<std::string> words{std::filesystem::absolute(program.path).string()};
    // ggml loads any library in the working folder that is named as a back end, and that may be a downloaded model's.
    const std::filesystem::path place = folder.empty() ? std::filesystem::path(words.front()).parent_path() : folder;
    if (!program.subcommand.empty())
        words.emplace_back(program.subcommand);
    append(words, {"-t", std::to_string(task.threads)});
    append(words, withPathsFrom(place, m_extra));
    if (!model.empty())
        append(words, {"-m", std::filesystem::absolute(model).string()});
    append(words, required);
    // With the "=", one name does not withhold a longer one.
    std::vector<std::string> starts = m_ambient.withheld;
    for (std::string& start : starts)
        start += '=';
    return std::make_unique<ChildProcess>(words, place, std::vector<std::string_view>(starts.begin(), starts.end()));
}

std::unique_ptr<ChildProcess> LlamaPrograms::startHelper(const std::filesystem::path& helper,
                                                         const std::filesystem::path& model,
                                                         const std::filesystem::path& job, size_t tokens,
                                                         const Task& task) const
{
    std::vector<std::string> required{"--job", job.string()};
    // It prints the arguments that fit the model into the GPUs' free memory, and fails if the user's own decide that.
    if (const std::optional<LlamaProgram> fitter = findLlamaProgram("llama-fit-params")) {
        const std::string length = std::to_string(tokens);
        const auto process = start(*fitter, model, task, {"-c", length, "-b", length, "-ub", length});
        const std::vector<std::string> words =
            process->wait(task.stop) ? wordsOf(process->output()) : std::vector<std::string>();
        for (size_t at = 0; at + 1 < words.size(); ++at) {
            if ((words[at] == "-ngl" && words[at + 1] != "-1") || words[at] == "-ts" || words[at] == "-ot")
                append(required, {words[at], words[at + 1]});
        }
    }
    LlamaPrograms withAmbient = *this;
    withAmbient.m_extra.insert(withAmbient.m_extra.begin(), m_ambient.asArguments.begin(), m_ambient.asArguments.end());
    return withAmbient.start(LlamaProgram{helper}, model, task, required);
}

std::vector<std::string> LlamaPrograms::argumentsWithoutServers() const
{
    std::vector<std::string> words = m_extra;
    for (size_t at = 1; at < words.size(); ++at) {
        if (words[at - 1] == "--rpc")
            words[at].clear();
    }
    return words;
}

std::string LlamaPrograms::identity() const
{
    std::vector<std::string> options = argumentsWithoutServers();
    append(options, m_ambient.inForce);
    return fmt::format("{} {}", LocalFile(requireLlamaProgram(kSampleProgram).path).identity(),
                       fmt::join(options, " "));
}

bool LlamaPrograms::usesOtherMachines() const
{
    return std::ranges::count(m_extra, "--rpc") > 0;
}

} // namespace tierscope
