#include "runtimes/llama/capture_program.h"

#include "base/built_in.h"
#include "base/hash.h"
#include "base/text.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include "platform/scratch.h"
#include "runtimes/capture.h"
#include "runtimes/llama/llama_programs.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace tierscope {
namespace {

constexpr const char* kCaptureProgram = "tierscope-capture";

/// Another build of llama.cpp, or of Tierscope's sources for it, gets another folder.
std::filesystem::path builtPathFor(const LlamaLibraries& llama)
{
    uint64_t hash = hashText(LocalFile(llama.libraries.front()).identity());
    for (const auto& [name, text] : captureSources())
        hash = hashText(text, hash);
    return std::filesystem::absolute(dataFolder() / "capture" / fmt::format("{:016x}", hash)
                                     / programFileName(kCaptureProgram));
}

/// In its own folder, since ggml loads back ends from the working one too.
ChildProcess trialOf(const std::filesystem::path& helper, std::vector<std::string> words = {})
{
    words.insert(words.begin(), helper.string());
    return ChildProcess(words, helper.parent_path());
}

bool starts(const std::filesystem::path& helper, const Task& task)
{
    return nameIsTaken(helper) && trialOf(helper).wait(task.stop);
}

std::optional<std::filesystem::path> findHelperOf(const std::optional<LlamaProgram>& program, const Task& task)
{
    if (!program)
        return std::nullopt;
    if (program->path.parent_path() == packagedLlamaFolder())
        return packagedLlamaFolder() / programFileName(kCaptureProgram);
    const LlamaLibraries llama = llamaLibrariesOf(program->path);
    return llama.missing.empty() && starts(builtPathFor(llama), task) ? std::optional(builtPathFor(llama))
                                                                      : std::nullopt;
}

std::vector<std::string> compilerLineFor(const LlamaLibraries& llama)
{
    const std::optional<std::filesystem::path> compiler = findCompiler();
    if (!compiler)
        throw Error(fmt::format("Building {} needs a C++ compiler on PATH, such as Debian's g++.", kCaptureProgram));
    // CMake installs back ends that are loaded at run time beside the programs.
    const std::filesystem::path libraries = llama.libraries[1].parent_path();
    std::error_code missing;
    const bool areBesidePrograms =
        std::ranges::any_of(std::filesystem::directory_iterator(libraries / "../bin", missing),
                            [](const auto& file) { return contains(file.path().filename().string(), "ggml-cpu"); });
    const std::string backends = (areBesidePrograms ? (libraries / "../bin").lexically_normal() : libraries).string();
    std::vector<std::string> words{
        std::filesystem::absolute(*compiler).string(), "-std=c++17", "-O1", "main.cpp",
        "-DTIERSCOPE_BACKENDS="
            + nlohmann::json(backends).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)};
    for (const std::filesystem::path& folder : llama.headerFolders)
        words.push_back("-I" + folder.string());
    for (const std::filesystem::path& library : llama.libraries)
        append(words, linkWordsFor(library));
    return words;
}

} // namespace

std::optional<std::filesystem::path> findOurCaptureProgram(const Task& task)
{
    return findHelperOf(findOurLlama(kSampleProgram), task);
}

std::filesystem::path requireCaptureProgram(const Task& task)
{
    if (const auto own = findHelperOf(findLlamaProgram(kSampleProgram), task))
        return *own;
    if (const auto ours = findOurCaptureProgram(task))
        return *ours;
    if (auto beside = programFolder() / programFileName(kCaptureProgram); starts(beside, task))
        return beside;
    throw Error(fmt::format("Error feedback on a GGUF model needs the helper {}.", kCaptureProgram),
                Remedy::SetUpCapture);
}

std::optional<std::filesystem::path> findCompiler()
{
    return findFirstOnPath({"c++", "g++", "clang++"});
}

std::filesystem::path buildCaptureProgram(const std::filesystem::path& program, const Task& task)
{
    if (const auto found = findHelperOf(LlamaProgram{program}, task))
        return *found;
    const LlamaLibraries llama = llamaLibrariesOf(program);
    if (!llama.missing.empty())
        throw Error(fmt::format("Building {} needs {}, which the llama.cpp in {} lacks.", kCaptureProgram,
                                llama.missing, printable(program.parent_path().string())));
    auto built = builtPathFor(llama);
    std::vector<std::string> words = compilerLineFor(llama);
    makeFolders(built.parent_path());
    checkWritable(built);
    task.say(fmt::format("Building {}", kCaptureProgram));
    const ScratchFolder scratch;
    for (const auto& [name, text] : captureSources())
        writeWholeFile(scratch.path() / name, text);
    const std::filesystem::path compiled = scratch.path() / built.filename();
    append(words, {"-o", built.filename().string()});
    if (ChildProcess compiler(words, scratch.path()); !compiler.wait(task.stop))
        failOn(
            program.parent_path(),
            fmt::format("{} could not be built against this llama.cpp ({})", kCaptureProgram, compiler.describeEnd()));
    const std::string bytes = LocalFile(compiled).head(SIZE_MAX);
    OutputFile file(built, bytes.size(), compiled);
    file.write(0, bytes.data(), bytes.size());
    file.commit();
    if (ChildProcess trial = trialOf(built); !trial.wait(task.stop))
        failOn(built, trial.describeEnd());
    return built;
}

bool isSlowBuild(const std::filesystem::path& helper, const Task& task)
{
    return trialOf(helper, {"--is-slow"}).wait(task.stop);
}

std::optional<std::string> warningOfSlowBuild(const std::filesystem::path& helper, const Task& task)
{
    if (!isLlamaFromPath() || !isSlowBuild(helper, task))
        return std::nullopt;
    return describeSlowBuild(requireLlamaProgram(kSampleProgram).path.parent_path());
}

std::string describeSlowBuild(const std::filesystem::path& folder)
{
    return fmt::format(
        "The llama.cpp in {} was built without this CPU's vector instructions, so it runs models three to "
        "six times slower than Tierscope's own.",
        printable(folder.string()));
}

} // namespace tierscope
