#include "runtimes/onnx/onnx_capturer.h"

#include "base/hash.h"
#include "model/layout_writer.h"
#include "platform/output_file.h"
#include "runtimes/built_in.h"
#include "runtimes/onnx/python_environment.h"
#include "runtimes/onnx/script_jobs.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

class OnnxCapturer final : public Capturer {
public:
    OnnxCapturer(const Source& source, const RunnerOptions& options, const Task& task)
        : m_source(source)
        , m_jobs(source, options)
        , m_python(findRunnerPython(task))
    {
    }

    std::string identity() const override
    {
        return fmt::format("{}{}", hashText(onnxCaptureScript(), hashText(onnxRunnerScript())), m_jobs.identity());
    }

    std::unique_ptr<ChildProcess> start(const CaptureRequest& request, const Task& task) const override
    {
        const std::filesystem::path scratch = std::filesystem::absolute(request.scratch);
        const TappedModel tapped = m_source.tapped(scratch / "model.onnx");
        if (tapped.taps.empty())
            failOn(m_source.mainFile(),
                   "it has no MatMul, Gemm or Conv whose weights can be quantised, so there is nothing to calibrate");
        nlohmann::json job = m_jobs.jobFor(tapped.files.front().path(), m_source.mainFile(), request.workload, task);
        job["first"] = request.firstChunk;
        job["tokens"] = request.workload.mostTokens;
        job["pieces"] = nlohmann::json::array();
        for (const TextPiece& piece : request.workload.pieces) {
            nlohmann::json& messages = job["pieces"].emplace_back();
            for (const auto& [role, content] : piece)
                messages.push_back({{"role", role}, {"content", content}});
        }
        for (const Tap& tap : tapped.taps)
            job["taps"].push_back(describe(tap));
        for (const FileLayout& file : tapped.files)
            writeLayout(file);
        writeWholeFile(scratch / "job.json", lineForScript(job));
        writeWholeFile(scratch / "onnx_runner.py", onnxRunnerScript());
        writeWholeFile(scratch / "onnx_capture.py", onnxCaptureScript());
        return std::make_unique<ChildProcess>(
            std::vector<std::string>{m_python.string(), "onnx_capture.py", "job.json"}, scratch);
    }

private:
    nlohmann::json describe(const Tap& tap) const
    {
        nlohmann::json described{{"output", tap.output},
                                 {"columns", m_source.tensors()[tap.tensors.front()].extents.columns},
                                 {"window", nullptr}};
        for (const size_t tensor : tap.tensors)
            described["tensors"].push_back(m_source.tensors()[tensor].id);
        if (const auto& window = tap.window)
            described["window"] = {{"kernel", window->kernel},
                                   {"strides", window->strides},
                                   {"dilations", window->dilations},
                                   {"pads", window->pads},
                                   {"auto_pad", window->autoPad}};
        return described;
    }

    const Source& m_source;
    ScriptJobs m_jobs;
    std::filesystem::path m_python;
};

} // namespace

std::unique_ptr<Capturer> makeOnnxCapturer(const Source& source, const RunnerOptions& options, const Task& task)
{
    return std::make_unique<OnnxCapturer>(source, options, task);
}

} // namespace tierscope
