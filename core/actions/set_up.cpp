#include "actions/set_up.h"

#include "runtimes/llama/capture_program.h"
#include "runtimes/llama/llama_setup.h"
#include "runtimes/onnx/python_environment.h"

#include <utility>

namespace tierscope {

SetUp setUpRuntimes(SetUpRequest request, const Task& task)
{
    SetUp done;
    try {
        if (request.forGguf) {
            done.llama = ensureLlama(task.part(0, 0.4)).parent_path();
            done.capture = buildCaptureProgram(task.part(0.4, 0.5));
        }
    } catch (const Error& error) {
        done.failure = error.what();
    }
    if (!request.forOnnx)
        return done;
    if (!done.failure.empty())
        done.notes.push_back(std::exchange(done.failure, {}));
    try {
        done.python = createPythonEnvironment(task.part(0.5, 1));
    } catch (const Error& error) {
        done.failure = error.what();
    }
    return done;
}

} // namespace tierscope
