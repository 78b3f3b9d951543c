#include "runtimes/onnx/onnx_capturer.h"

#include "model/layout_writer.h"
#include "platform/output_file.h"
#include "runtimes/onnx/python_environment.h"
#include "runtimes/onnx/script_jobs.h"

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

    std::string identity() const override { return m_jobs.identity(); }

    std::unique_ptr<ChildProcess> start(const CaptureRequest& request, const Task& task) const override
    {
        const std::filesystem::path scratch = std::filesystem::absolute(request.scratch);
        // The tapped graphs are copied from the source, which is then downloaded once for every step.
        if (m_source.isRemote())
            m_source.runnableFile(task);
        const std::vector<TappedModel> graphs = m_source.tapped(scratch);
        if (std::ranges::all_of(graphs, [](const TappedModel& graph) { return graph.taps.empty(); }))
            failOn(m_source.mainFile(),
                   "it has no MatMul, Gemm or Conv whose weights can be quantised, so there is nothing to calibrate");
        nlohmann::json job = m_jobs.jobFor(
            "capture", {graphs.front().files.front().path(), m_source.mainFile(), request.workload}, task);
        job["first"] = request.firstChunk;
        job["tokens"] = request.workload.mostTokens;
        job["pieces"] = nlohmann::json::array();
        for (const TextPiece& piece : request.workload.pieces) {
            nlohmann::json& messages = job["pieces"].emplace_back();
            for (const auto& [role, content] : piece)
                messages.push_back({{"role", role}, {"content", content}});
        }
        for (const TappedModel& graph : graphs)
            addGraph(graph, job);
        writeWholeFile(scratch / "job.json", lineForScript(job));
        std::vector<std::string> command = m_jobs.commandFor(m_python, "onnx_capture.py");
        command.emplace_back("job.json");
        return std::make_unique<ChildProcess>(command, scratch);
    }

private:
    void addGraph(const TappedModel& graph, nlohmann::json& job) const
    {
        for (const FileLayout& file : graph.files)
            writeLayout(file);
        job["graphs"].push_back(pathForScript(graph.files.front().path()));
        nlohmann::json& taps = job["taps"].emplace_back(nlohmann::json::array());
        for (const Tap& tap : graph.taps)
            taps.push_back(describe(tap));
        nlohmann::json& gauges = job["gauges"].emplace_back(nlohmann::json::array());
        for (const auto& [output, values] : graph.gauges)
            gauges.push_back({{"output", output}, {"values", values}});
    }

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
