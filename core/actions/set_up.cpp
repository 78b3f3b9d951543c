#include "actions/set_up.h"

#include "runtimes/llama/capture_program.h"
#include "runtimes/llama/converter.h"
#include "runtimes/llama/llama_setup.h"
#include "runtimes/onnx/python_environment.h"

namespace tierscope {

SetUpRequest setUpFor(const Error& error)
{
    if (error.remedy() == Remedy::SetUpConverter)
        return {false, false, true};
    return {error.remedy() != Remedy::SetUpPython, error.remedy() == Remedy::SetUpPython};
}

std::string offerOf(SetUpRequest request)
{
    if (request.forConverter)
        return describeConverterDownload() + ". Install them, and convert this model?";
    return request.forOnnx ? environmentOffer()
                           : "Running a GGUF model needs llama.cpp and Tierscope's helper for it. Download llama.cpp "
                             "from conda-forge if it is missing, and build the helper?";
}

SetUp setUpRuntimes(SetUpRequest request, const Task& task)
{
    SetUp done;
    try {
        if (request.forConverter)
            done.converter = installConverter(task);
        if (request.forGguf) {
            done.llama = ensureLlama(task.part(0, 0.4)).parent_path();
            done.capture = buildCaptureProgram(task.part(0.4, 0.5));
        }
    } catch (const Error& error) {
        done.failure = error.what();
    }
    if (!request.forOnnx)
        return done;

    try {
        done.python = createPythonEnvironment(task.part(0.5, 1));
    } catch (const Error& error) {
        done.failure += (done.failure.empty() ? "" : "\n") + std::string(error.what());
    }
    return done;
}

} // namespace tierscope
