#pragma once

#include "eval/calibration/sketch.h"
#include "model/calibration_findings.h"
#include "model/source.h"
#include "runtimes/capture.h"

#include <deque>
#include <map>
#include <set>

namespace tierscope {

/// The sketches of all that a model's layers have read so far.
class LayerSketches {
public:
    /// How the rows of one input reach its tensor's experts.
    enum class Routing : uint8_t {
        None,
        /// Several experts read each row, so they share its directions.
        Shared,
        Own
    };

    struct Input {
        Routing routing = Routing::None;
        /// Indices of the tensors that read it. Only the first one's records count.
        std::vector<size_t> tensors;
        /// One for each expert and then, unless they have their own, one for all rows.
        std::vector<Sketch> sketches;
    };

    explicit LayerSketches(const Source& source)
        : m_source(source)
    {
    }

    /// Where to read the next record.
    CaptureRecord& blankRecord();
    /// Takes that record, which is an Input, a Same or Ranges. The work is put off until there is enough for all
    /// threads.
    void accept(size_t threads);
    /// Does the work that was put off. It cannot be cancelled, so that no record is ever half counted.
    void settle(size_t threads);

    /// Null if the tensor cannot be calibrated, or has an input already.
    Input* addInput(size_t tensor, Routing routing);
    void share(size_t tensor, Input& input);
    std::deque<Input>& inputs() { return m_inputs; }
    ValueRanges& ranges() { return m_ranges; }

    /// Of the tokens beyond which more would not help, the share that the least fed layer or expert has seen.
    double fedShare() const;
    std::vector<std::string> notes() const;
    /// Uses the sketches up.
    std::vector<CalibratedInput> finish(const Task& task);

private:
    struct Work {
        std::vector<const float*> rows;
        std::vector<float> folded;
    };

    std::optional<size_t> tensorNamed(std::string_view name) const;
    void route(const CaptureRecord& record, size_t tensor, size_t threads);
    void sketchHeldRows(size_t threads);

    const Source& m_source;
    std::deque<Input> m_inputs;
    std::map<size_t, Input*> m_byTensor;
    std::deque<CaptureRecord> m_records;
    size_t m_heldRecords = 0;
    size_t m_heldBytes = 0;
    std::map<Sketch*, Work> m_work;
    std::set<size_t> m_overflowed;
    ValueRanges m_ranges;
};

} // namespace tierscope
