#pragma once

#include "base/error.h"
#include "platform/child_process.h"
#include "runtimes/workload.h"
#include "tasks/task.h"
#include "tiers/codec.h"

namespace tierscope {

struct CaptureRequest {
    const Workload& workload;
    /// The chunks before this one are not run.
    size_t firstChunk = 0;
    std::filesystem::path scratch;
};

/// Throws the cause that a helper gave. A NUL and the name of a remedy may follow it.
[[noreturn]] void failAsReported(const std::filesystem::path& model, std::string_view report);

/// Runs one model in a child process, which writes what its layers read to standard output as CaptureRecords.
/// The same request gives the same records in the same order.
class Capturer {
public:
    virtual ~Capturer() = default;

    /// The runtime and its options, for the keys of cached calibrations.
    virtual std::string identity() const = 0;
    /// Whether a workload that may stop early is run in an order of which any start covers all of it.
    virtual bool spreadsChunks() const { return false; }
    virtual std::unique_ptr<ChildProcess> start(const CaptureRequest& request, const Task& task) const = 0;
};

/// On the wire: five u32 (kind, the text's bytes, rows, columns, picks), the text, rows x columns f32, and the picks as
/// i32.
struct CaptureRecord {
    enum class Kind : uint8_t {
        /// First of all, and again if that turns out otherwise: there are `rows` chunks.
        Plan = 'P',
        /// The tensor named in the text was multiplied with these rows.
        Input = 'X',
        /// The text is two tensors' names with a NUL between, and the first reads what the second has just read.
        Same = 'S',
        /// The text is values' keys with NULs between, and each row is the lowest and the highest of one.
        Ranges = 'R',
        /// A chunk of `rows` tokens is done.
        Chunk = 'C',
        Note = 'N',
        /// The text is a cause that follows the model's name.
        Failure = 'F'
    };

    Kind kind = Kind::Plan;
    std::string text;
    size_t rows = 0;
    size_t columns = 0;
    Buffer<float> buffer;
    const float* values = nullptr;
    /// The experts that the rows went to, the same number for each row. Empty where there are no experts.
    std::vector<int32_t> picks;
};

/// Reads the next record into one that may have been used before. Throws with the runtime's reason if there is none.
void readCaptureRecord(ChildProcess& process, const std::filesystem::path& model, const Task& task,
                       CaptureRecord& record);

} // namespace tierscope
