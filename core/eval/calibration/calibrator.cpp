#include "eval/calibration/calibrator.h"

#include "base/text.h"
#include "eval/calibration/checkpoint.h"
#include "platform/scratch.h"

#include <fmt/format.h>

#include <chrono>

namespace tierscope {
namespace {

class Calibrator {
public:
    Calibrator(const Source& source, const store::Key& checkpoint, const Task& task)
        : m_source(source)
        , m_checkpoint(checkpoint)
        , m_task(task)
        , m_sketches(std::make_unique<LayerSketches>(source))
    {
        if (const auto saved = loadCheckpoint(checkpoint, *m_sketches)) {
            m_position = *saved;
            m_notes.push_back(fmt::format("The calibration went on from where it was stopped, after {}.",
                                          countOf(saved->chunks, "chunk")));
        } else {
            m_sketches = std::make_unique<LayerSketches>(source);
        }
    }

    CalibrationFindings run(const Capturer& capturer, const Workload& workload)
    {
        const ScratchFolder scratch;
        m_mayStopEarly = workload.mayStopEarly && capturer.spreadsChunks();
        follow(*capturer.start({workload, m_position.chunks, scratch.path()}, m_task));
        append(m_notes, m_sketches->notes());
        std::vector<CalibratedInput> inputs = m_sketches->finish(m_task);
        if (inputs.empty())
            failOn(m_source.mainFile(),
                   fmt::format("no matrix or convolution that can be quantised got a finite input from {}",
                               workload.name));
        m_source.checkUnchanged();
        return {std::move(inputs), workload.name, m_position.chunks,
                m_position.tokens, m_notes,       std::move(m_sketches->ranges())};
    }

private:
    using Clock = std::chrono::steady_clock;

    void follow(ChildProcess& process)
    {
        m_repeatsLeft = m_position.records;
        while (m_position.chunks < m_chunks) {
            CaptureRecord& record = m_sketches->blankRecord();
            try {
                readCaptureRecord(process, m_source.mainFile(), m_task, record);
            } catch (const std::exception&) {
                save();
                throw;
            }
            take(record);
        }
        m_sketches->settle(m_task.threads);
    }

    void take(const CaptureRecord& record)
    {
        using enum CaptureRecord::Kind;
        if (record.kind == Plan) {
            m_chunks = record.rows;
            report();
        } else if (record.kind == Note) {
            m_notes.push_back(printable(record.text));
        } else if (record.kind == Chunk) {
            m_recordsPerChunk = m_position.records;
            m_position = {m_position.chunks + 1, 0, m_position.tokens + record.rows};
            m_repeatsLeft = 0;
            m_sketches->settle(m_task.threads);
            m_fedShare = m_mayStopEarly ? m_sketches->fedShare() : 0;
            if (m_fedShare >= 1)
                m_chunks = m_position.chunks;
            report();
            if (Clock::now() >= m_nextSave && m_position.chunks < m_chunks)
                save();
        } else if (m_repeatsLeft > 0) {
            --m_repeatsLeft;
        } else {
            m_sketches->accept(m_task.threads);
            ++m_position.records;
            report();
        }
    }

    void report() const
    {
        const double part = m_recordsPerChunk > 0
            ? std::min(static_cast<double>(m_position.records) / static_cast<double>(m_recordsPerChunk), 1.0)
            : 0;
        const auto done = static_cast<double>(m_position.chunks);
        const auto all = static_cast<double>(std::max<uint64_t>(m_chunks, 1));
        m_task.report(
            std::min((done + part) / (m_fedShare > 0 ? std::min(all, std::ceil(done / m_fedShare)) : all), 1.0));
    }

    /// Often enough that a kill loses little, and seldom enough to take a fiftieth of the time.
    void save()
    {
        if (store::isBypassed() || m_position.chunks + m_position.records == 0)
            return;
        const auto start = Clock::now();
        m_sketches->settle(m_task.threads);
        saveCheckpoint(m_checkpoint, m_position, *m_sketches);
        m_nextSave = Clock::now() + std::max<Clock::duration>(kLeastSaveInterval, 50 * (Clock::now() - start));
    }

    static constexpr std::chrono::seconds kLeastSaveInterval{5};

    const Source& m_source;
    const store::Key& m_checkpoint;
    const Task& m_task;
    std::unique_ptr<LayerSketches> m_sketches;
    CapturePosition m_position;
    uint64_t m_chunks = UINT64_MAX;
    bool m_mayStopEarly = false;
    double m_fedShare = 0;
    uint64_t m_recordsPerChunk = 0;
    /// The records that an earlier run counted, of the chunk that it was stopped in.
    uint64_t m_repeatsLeft = 0;
    Clock::time_point m_nextSave = Clock::now() + kLeastSaveInterval;
    std::vector<std::string> m_notes;
};

} // namespace

CalibrationFindings runCalibration(const Source& source, const Capturer& capturer, const Workload& workload,
                                   const store::Key& checkpoint, const Task& task)
{
    return Calibrator(source, checkpoint, task).run(capturer, workload);
}

} // namespace tierscope
