#include "actions/set_up.h"

#include "runtimes/llama/capture_program.h"
#include "runtimes/llama/converter.h"
#include "runtimes/llama/llama_programs.h"
#include "runtimes/llama/llama_setup.h"
#include "runtimes/onnx/python_environment.h"
#include "storage/settings.h"

#include <fmt/format.h>

namespace tierscope {

std::optional<Error> whatSetUpWouldMend(const Model& model, const Task& task)
try {
    if (model.target().traits().runtime == RuntimeKind::OnnxRuntime) {
        findRunnerPython(task);
        return std::nullopt;
    }
    requireLlamaProgram(kSampleProgram);
    if (const auto warning = warningOfSlowBuild(requireCaptureProgram(task), task))
        return Error(*warning, Remedy::SetUpLlama);
    return std::nullopt;
} catch (const Error& error) {
    return error.needsSetUp() ? std::optional(error) : std::nullopt;
}

SetUpOffer offerFor(const Error& error)
{
    if (error.remedy() == Remedy::SetUpConverter)
        return {{false, false, true}, describeConverterDownload() + "."};
    if (error.remedy() == Remedy::SetUpPython)
        return {{false, true},
                findPython() ? describeEnvironment()
                             : fmt::format("{} They need Python 3.11 or later, so first {}.", describeEnvironment(),
                                           howToGetPython())};
    const std::optional<LlamaProgram> onPath = findLlamaOnPath(kSampleProgram);
    const std::filesystem::path chosen = readLlamaFolder();
    const std::filesystem::path own = chosen.empty() && onPath ? onPath->path.parent_path() : chosen;
    const std::string why = whyLlamaCannotBeBuilt();
    if (findOurLlama(kSampleProgram))
        return {{true, false}, "It is here already, and is ready in some seconds.", true, own};
    return {{true, false}, why.empty() ? describeLlamaBuild(availableThreads()) : why, why.empty(), own};
}

SetUp setUpRuntimes(const SetUpRequest& request, const Task& task)
{
    SetUp done;
    try {
        if (request.forConverter)
            done.converter = installConverter(task);
        if (request.forGguf) {
            const Task part = task.part(0, request.forOnnx ? 0.9 : 1);
            LlamaSetUp llama = !request.llama ? ensureLlama(part)
                : request.llama->empty()      ? useOurLlama(part)
                                              : useOwnLlama(*request.llama, part);
            done = {llama.folder, llama.capture, {}, {}, llama.notes};
        }
    } catch (const Error& error) {
        done.failure = error.what();
    }
    if (!request.forOnnx)
        return done;

    try {
        done.python = createPythonEnvironment(task.part(request.forGguf ? 0.9 : 0, 1));
    } catch (const Error& error) {
        done.failure += (done.failure.empty() ? "" : "\n") + std::string(error.what());
    }
    return done;
}

} // namespace tierscope
