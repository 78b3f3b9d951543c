#include "actions/calibrate.h"

#include "actions/open.h"
#include "base/text.h"
#include "eval/calibration/calibrator.h"
#include "gguf/write/calibration_file.h"
#include "model/laid_out_file.h"
#include "model/layout_writer.h"
#include "platform/output_file.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

namespace fs = std::filesystem;

class CalibrationMaker {
public:
    CalibrationMaker(const Model& model, const CalibrationRequest& request, const Task& task)
        : m_model(model)
        , m_request(request)
        , m_task(task)
        , m_runtime(runtimeOf(model))
        , m_workload(loadWorkload(request.run.workload, Purpose::Calibration))
        , m_result{.notes = m_workload.notes}
    {
        model.source().requireExportable();
        if (!m_workload.isWords() && !m_runtime.takesArrays)
            failOn(model.source().mainFile(), kOnlyWords);
        try {
            m_capturer = m_runtime.makeCapturer(model.source(), request.run.runner, task);
        } catch (const Error& missing) {
            if (missing.remedy() != Remedy::SetUpCapture || m_workload.kind != Workload::Kind::Text)
                throw;
            m_result.whyNoFeedback =
                Error(fmt::format("{} llama-imatrix was run in its place.", missing.what()), missing.remedy());
        }
    }

    Calibrated make()
    {
        const store::Key key = keyOfRun();
        store::Folder stored = store::find(key);
        m_result.wasCached = stored != nullptr;
        if (!stored && !m_capturer)
            stored = store::make(key, [&](const fs::path& folder) { makeImportanceMatrix(folder / fileName(key)); });
        m_result.calibration =
            openImportance(stored ? store::open(stored, fileName(key)) : capture(key), m_model, Rounding::Feedback);
        return m_result;
    }

private:
    store::Key keyOfRun() const
    {
        const Source& source = m_model.source();
        const std::string runner = m_capturer ? m_capturer->identity()
                                              : m_runtime.makeRunner(source, m_request.run.runner, m_task)->identity();
        return store::Key(store::Kind::Calibrations, kCalibratorVersion, runner, static_cast<int>(m_workload.kind),
                          m_workload.fingerprint, m_workload.length.context, m_workload.mostTokens,
                          m_workload.mayStopEarly, m_workload.name, source.identity(), source.name());
    }

    /// A plan that needs the file copies it under this name.
    std::string fileName(const store::Key& key) const
    {
        std::string stem = m_model.source().defaultOutputPath().stem().string().substr(0, 100);
        std::erase_if(stem, [](char letter) { return letter <= ' ' || letter > '~'; });
        return fmt::format("{}-{}.calibration", stem, key.name());
    }

    void makeImportanceMatrix(const fs::path& file) const
    {
        m_task.beginStage("Making an importance matrix");
        // llama-imatrix refuses a text of less than two chunks, so it gets the lengths that suit it.
        WorkloadRequest request = m_request.run.workload;
        request.chunks = m_workload.length.chunks;
        Workload text = request.path.empty() ? m_workload : loadWorkload(request, Purpose::Importance);
        text.text = m_workload.text;
        m_runtime.makeImportance(m_model.source(), text, m_request.run.runner, file, m_task);
    }

    InputFilePtr capture(const store::Key& key)
    {
        m_task.beginStage("Calibrating");
        const store::Key checkpoint = key.part("checkpoint");
        CalibrationFindings findings = runCalibration(m_model.source(), *m_capturer, m_workload, checkpoint, m_task);
        append(m_result.notes, findings.notes);
        store::erase(checkpoint);
        InputFilePtr inMemory = laidOutFile(gguf::layOutCalibration(fileName(key), std::move(findings)));
        try {
            return store::open(
                store::make(key, [&](const fs::path& folder) { writeCopy(inMemory, folder / fileName(key)); }),
                fileName(key));
        } catch (const Error& error) {
            m_result.notes.push_back(fmt::format("The calibration is not kept in the cache. {}", error.what()));
            return inMemory;
        }
    }

    const Model& m_model;
    const CalibrationRequest& m_request;
    const Task& m_task;
    const Runtime& m_runtime;
    Workload m_workload;
    Calibrated m_result;
    std::unique_ptr<Capturer> m_capturer;
};

} // namespace

void saveCalibration(const Model& model, const Importance& calibration, const fs::path& output)
{
    refuseAllButImportance(model, output, "a calibration");
    if (!calibration.file()->isAt(output))
        writeCopy(calibration.file(), output);
}

Calibrated calibrate(const Model& model, const CalibrationRequest& request, const Task& task)
{
    if (!request.output.empty()) {
        refuseAllButImportance(model, request.output, "a calibration");
        checkWritable(request.output);
    }
    Calibrated result = CalibrationMaker(model, request, task).make();
    if (!request.output.empty()) {
        saveCalibration(model, *result.calibration, request.output);
        result.calibration = openImportance(request.output, model, Rounding::Feedback);
    }
    return result;
}

} // namespace tierscope
