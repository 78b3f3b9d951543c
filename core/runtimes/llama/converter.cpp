#include "runtimes/llama/converter.h"

#include "base/built_in.h"
#include "base/error.h"
#include "base/text.h"
#include "platform/child_process.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include "platform/scratch.h"
#include "platform/system.h"

#include <re2/re2.h>

namespace tierscope {
namespace {

std::filesystem::path converterFolder()
{
    return std::filesystem::absolute(dataFolder() / "converter-1.0.0");
}

/// It holds the path of the environment's Python, and is written last.
std::filesystem::path converterReceipt()
{
    return converterFolder() / "python.txt";
}

/// Isolated, so that nothing in the working folder or beside the script is imported.
std::vector<std::string> scriptCommand(const std::string& python, const ScratchFolder& scratch, const char* action)
{
    const std::filesystem::path script = scratch.path() / "run_upstream.py";
    writeWholeFile(script, upstreamScript());
    return {python, "-I", script.string(), action, (converterFolder() / "llama.cpp").string()};
}

} // namespace

bool isConverterInstalled()
{
    return nameIsTaken(converterReceipt());
}

std::string describeConverterDownload()
{
    return fmt::format(
        "llama.cpp's converter and a PyTorch for the CPU are a download of about 500 MB, and take 2 GB in {}",
        printable(converterFolder().string()));
}

std::filesystem::path installConverter(const Task& task)
{
    std::filesystem::path folder = converterFolder();
    if (isConverterInstalled())
        return folder;
    const std::optional<std::filesystem::path> conda = findFirstOnPath({"micromamba", "mamba", "conda"});
    const std::optional<std::filesystem::path> system = findPython();
    if (!conda && !system)
        throw Error(
            fmt::format("Installing llama.cpp's converter needs micromamba, conda or Python: {}.", howToGetPython()));
    task.say(describeConverterDownload());
    makeFolders(folder);
    checkWritable(converterReceipt());
    const auto runStep = [&](const std::vector<std::string>& words) {
        runInstallStep(words, folder, "the converter could not be installed", task.stop);
    };
    const std::filesystem::path environment = folder / "python";
    std::error_code ignored;
    std::filesystem::remove_all(environment, ignored);
    if (conda)
        runStep({std::filesystem::absolute(*conda).string(), "create", "--yes", "--quiet", "--prefix",
                 environment.string(), "--override-channels", "--channel", "conda-forge", "python=3.11", "pytorch-cpu",
                 "pip"});
    else if (system)
        runStep({std::filesystem::absolute(*system).string(), "-m", "venv", environment.string()});
    task.report(0.6);
    // On Windows, conda has it at the top.
    const std::string python =
        (nameIsTaken(pythonIn(environment)) ? pythonIn(environment) : environment / "python.exe").string();
    const ScratchFolder scratch;
    runStep(scriptCommand(python, scratch, "install"));
    writeWholeFile(converterReceipt(), python);
    return folder;
}

void runConverter(const ConverterJob& job, const Task& task)
{
    const ScratchFolder scratch;
    std::vector<std::string> words = scriptCommand(LocalFile(converterReceipt()).head(SIZE_MAX), scratch, "convert");
    words.insert(
        words.end(),
        {job.folder.string(), "--outfile", job.output.string(), "--outtype", job.type, "--model-name=" + job.title});
    if (job.isProjector)
        words.emplace_back("--mmproj");
    ChildProcess process(words, scratch.path(), {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
    static const RE2 latest(R"((?s).*Writing: +(\d+)%)", RE2::Latin1);
    while (process.poll(task.stop, 200)) {
        if (int percent = 0; RE2::PartialMatch(process.log(), latest, &percent))
            task.report(percent / 100.0);
    }
    if (process.wait(task.stop))
        return;
    std::string cause;
    failOn(job.name,
           "llama.cpp's converter stopped: "
               + (RE2::PartialMatch(process.log(), R"(\nerror: (.*)\s*$)", &cause) ? cause : process.describeEnd()));
}

} // namespace tierscope
