#include "runtimes/llama/llama_setup.h"

#include "base/error.h"
#include "base/text.h"
#include "platform/output_file.h"
#include "runtimes/llama/llama_programs.h"

namespace tierscope {
namespace {

void installWith(const std::filesystem::path& tool, const Task& task)
{
    // An interrupted install must not pass for a whole one, and an environment cannot be renamed.
    const std::filesystem::path prefix = ownLlamaFolder();
    makeFolders(prefix.parent_path());
    checkWritable(prefix.parent_path() / "llama.cpp.trial");
    const auto discard = [&] {
        std::error_code ignored;
        if (std::filesystem::exists(prefix / "conda-meta", ignored))
            std::filesystem::remove_all(prefix, ignored);
    };
    discard();
    task.say("Downloading llama.cpp from conda-forge");
    try {
        runInstallStep({std::filesystem::absolute(tool).string(), "create", "--yes", "--quiet", "--prefix",
                        prefix.string(), "--override-channels", "--channel", "conda-forge", "llama.cpp"},
                       prefix, "llama.cpp could not be installed here", task.stop);
    } catch (...) {
        discard();
        throw;
    }
}

} // namespace

std::optional<std::filesystem::path> findCondaTool()
{
    std::optional<std::filesystem::path> tool;
    for (const char* name : {"micromamba", "mamba", "conda"})
        tool = tool ? tool : findOnPath(name);
    return tool;
}

std::filesystem::path ensureLlama(const Task& task)
{
    constexpr std::string_view program = "llama-perplexity";
    if (!findLlamaProgram(program)) {
        const std::optional<std::filesystem::path> tool = findCondaTool();
        if (!tool)
            throw Error("Running a GGUF model needs llama.cpp. Install it with this line, and set up again:\n"
                        + llamaInstallLine());
        installWith(*tool, task);
    }
    return requireLlamaProgram(program).path;
}

} // namespace tierscope
