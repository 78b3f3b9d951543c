#include "actions/calibrate.h"

#include "actions/open.h"
#include "base/hash.h"
#include "base/text.h"
#include "eval/calibration/calibrator.h"
#include "gguf/read/importance_file.h"
#include "gguf/write/calibration_file.h"
#include "model/layout_writer.h"
#include "platform/local_file.h"
#include "platform/output_file.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

namespace fs = std::filesystem;

/// Each for calibrations and for checkpoints. An 8 B model's take about 250 MB and 900 MB.
constexpr uint64_t kCalibrationCacheBytes = 8'000'000'000;
constexpr const char* kCalibrationExtension = ".calibration";
constexpr const char* kCheckpointExtension = ".checkpoint";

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
        } catch (const MissingCapturer& missing) {
            if (m_workload.kind != Workload::Kind::Text)
                throw;
            m_result.notes.push_back(fmt::format("{} llama-imatrix was run in its place.", missing.what()));
        }
    }

    Calibrated make()
    {
        m_scratch = m_request.usesCache ? nullptr : std::make_shared<ScratchFolder>();
        const fs::path file = (m_scratch ? m_scratch->path() : calibrationCacheFolder()) / fileName();
        try {
            m_result.calibration = open(file);
            m_result.wasCached = true;
        } catch (const Error&) {
            write(file);
            m_result.calibration = open(file);
        }
        return m_result;
    }

private:
    /// The same for two runs only if they would find the same.
    std::string fileName() const
    {
        const Source& source = m_model.source();
        const std::string runner = m_capturer ? m_capturer->identity()
                                              : m_runtime.makeRunner(source, m_request.run.runner, m_task)->identity();
        std::string key =
            fmt::format("{} {} {} {} {} {} {}", kCalibratorVersion, runner, static_cast<int>(m_workload.kind),
                        m_workload.fingerprint, m_workload.length.context, m_workload.mostTokens, m_workload.name);
        for (const InputFilePtr& file : source.files())
            key += " " + file->identity();
        std::string stem = source.namesake().stem().string().substr(0, 100);
        std::erase_if(stem, [](char letter) { return letter <= ' ' || letter > '~'; });
        return fmt::format("{}-{:016x}{}", stem, hashText(key), kCalibrationExtension);
    }

    ImportancePtr open(const fs::path& file) const
    {
        ImportanceFile contents = gguf::readImportanceFile(std::make_shared<LocalFile>(file), Rounding::Feedback);
        contents.scratch = m_scratch;
        return std::make_shared<Importance>(std::move(contents), m_model.tensors(), Rounding::Feedback);
    }

    void write(const fs::path& file)
    {
        makeFolders(file.parent_path());
        checkWritable(file);
        trimFolder(file.parent_path(), kCalibrationExtension, kCalibrationCacheBytes);
        m_task.beginStage("Calibrating");
        if (!m_capturer) {
            // llama-imatrix refuses a text of less than two chunks, so it gets the lengths that suit it.
            WorkloadRequest request = m_request.run.workload;
            request.chunks = m_workload.length.chunks;
            const Workload text = request.path.empty() ? m_workload : loadWorkload(request, Purpose::Importance);
            return m_runtime.makeImportance(m_model.source(), text, m_request.run.runner, file, m_task);
        }
        const fs::path checkpoint = m_scratch ? fs::path() : fs::path(file).replace_extension(kCheckpointExtension);
        CalibrationFindings findings = runCalibration(m_model.source(), *m_capturer, m_workload, checkpoint, m_task);
        append(m_result.notes, findings.notes);
        gguf::writeCalibrationFile(file, std::move(findings));
        std::error_code ignored;
        fs::remove(checkpoint, ignored);
        trimFolder(file.parent_path(), kCheckpointExtension, kCalibrationCacheBytes);
    }

    const Model& m_model;
    const CalibrationRequest& m_request;
    const Task& m_task;
    const Runtime& m_runtime;
    Workload m_workload;
    Calibrated m_result;
    std::unique_ptr<Capturer> m_capturer;
    std::shared_ptr<const ScratchFolder> m_scratch;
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
