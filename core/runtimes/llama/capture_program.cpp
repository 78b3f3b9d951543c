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
constexpr std::string_view kSampleProgram = "llama-perplexity";

/// Another build of llama.cpp, or of Tierscope's sources for it, gets another folder.
std::filesystem::path builtPathFor(const LlamaLibraries& llama)
{
    uint64_t hash = hashText(LocalFile(llama.libraries.front()).identity());
    for (const auto& [name, text] : captureSources())
        hash = hashText(text, hash);
    return std::filesystem::absolute(dataFolder() / "capture" / fmt::format("{:016x}", hash)
                                     / programFileName(kCaptureProgram));
}

bool starts(const std::filesystem::path& program, const Task& task)
{
    return nameIsTaken(program) && ChildProcess({program.string()}).wait(task.stop);
}

std::vector<std::string> compilerLineFor(const LlamaLibraries& llama)
{
    std::optional<std::filesystem::path> compiler;
    for (const char* name : {"c++", "g++", "clang++"})
        compiler = compiler ? compiler : findOnPath(name);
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

std::filesystem::path requireCaptureProgram(const Task& task)
{
    if (const auto program = findLlamaProgram(kSampleProgram)) {
        if (const LlamaLibraries llama = llamaLibrariesOf(program->path);
            llama.missing.empty() && starts(builtPathFor(llama), task))
            return builtPathFor(llama);
    }
    if (auto beside = programFolder() / programFileName(kCaptureProgram); starts(beside, task))
        return beside;
    throw Error(fmt::format("Error feedback on a GGUF model needs the helper {}.", kCaptureProgram),
                Remedy::SetUpCapture);
}

std::filesystem::path buildCaptureProgram(const Task& task)
{
    const std::filesystem::path program = requireLlamaProgram(kSampleProgram).path;
    const LlamaLibraries llama = llamaLibrariesOf(program);
    if (!llama.missing.empty())
        throw Error(fmt::format(
            "Building {} needs {}, which the llama.cpp in {} lacks. This line installs one that has it:\n{}",
            kCaptureProgram, llama.missing, printable(program.parent_path().string()), llamaInstallLine()));
    auto built = builtPathFor(llama);
    if (starts(built, task))
        return built;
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
    if (ChildProcess trial({built.string()}); !trial.wait(task.stop))
        failOn(built, trial.describeEnd());
    return built;
}

} // namespace tierscope
