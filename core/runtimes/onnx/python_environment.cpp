#include "runtimes/onnx/python_environment.h"

#include "base/built_in.h"
#include "base/text.h"
#include "platform/child_process.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include "platform/system.h"
#include "storage/settings.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

std::filesystem::path environmentFolder()
{
    return std::filesystem::absolute(dataFolder() / "onnx-runner");
}

/// Written last, so an environment that has it is whole.
std::filesystem::path receiptPath()
{
    return environmentFolder() / "requirements.txt";
}

/// The packages that it was made with. Empty if it is not whole.
std::string installedPackages()
{
    std::error_code ignored;
    const bool isWhole = std::filesystem::exists(pythonIn(environmentFolder()), ignored) && nameIsTaken(receiptPath());
    return isWhole ? LocalFile(receiptPath()).head(SIZE_MAX) : "";
}

std::string packageList()
{
    return listOf(wordsOf(onnxRunnerRequirements()));
}

} // namespace

std::filesystem::path findRunnerPython(const Task& task)
{
    std::string chosen = environmentValue("TIERSCOPE_PYTHON");
    chosen = chosen.empty() ? readSetting(kPythonSetting) : chosen;
    if (!chosen.empty())
        return std::filesystem::absolute(
            (std::filesystem::path(chosen).has_parent_path() ? std::nullopt : findOnPath(chosen)).value_or(chosen));
    if (installedPackages() == onnxRunnerRequirements())
        return pythonIn(environmentFolder());
    if (const auto found = findPython()) {
        auto python = std::filesystem::absolute(*found);
        // Run in the root folder, so that a stray numpy.py where the user stands is not imported.
        if (ChildProcess({python.string(), "-c", "import onnxruntime, tokenizers; tokenizers.Tokenizer.encode"}, "/")
                .wait(task.stop))
            return python;
    }
    throw Error(fmt::format("Running an ONNX model needs a Python with {}.", packageList()), Remedy::SetUpPython);
}

std::string describeEnvironment()
{
    return fmt::format("They are a download of 60 MB from PyPI, which takes under a minute, and 250 MB in {}.",
                       printable(environmentFolder().string()));
}

std::filesystem::path createPythonEnvironment(const Task& task)
{
    auto folder = environmentFolder();
    if (installedPackages() == onnxRunnerRequirements())
        return folder;
    const auto python = findPython();
    if (!python)
        throw Error(
            fmt::format("Making the ONNX runner's environment needs Python 3.11 or later: {}.", howToGetPython()));
    // Found out here, or a read-only folder would be blamed on the venv module.
    makeFolders(folder);
    checkWritable(receiptPath());
    task.say("Making a Python environment");
    runInstallStep({std::filesystem::absolute(*python).string(), "-m", "venv", "--clear", folder.string()}, folder,
                   "no environment could be made, so install Python's venv module, which is python3-venv on Debian",
                   task.stop);
    task.report(0.2);
    task.say("Downloading " + packageList());
    // Without dependencies every package is pinned. The script uses none of the parts that need them.
    std::vector<std::string> install{pythonIn(folder).string(), "-m",   "pip", "install", "--no-input", "--no-deps",
                                     "--only-binary",           ":all:"};
    std::ranges::copy(wordsOf(onnxRunnerRequirements()), std::back_inserter(install));
    runInstallStep(install, folder, "the packages could not be installed; they need PyPI, and Python 3.11 or later",
                   task.stop);
    writeWholeFile(receiptPath(), onnxRunnerRequirements());
    return folder;
}

} // namespace tierscope
