#pragma once

#include "eval/workload/prompts.h"

#include <optional>

namespace tierscope {

inline constexpr size_t kCalibrationTokens = 32768;

/// What the user asked for, before any file is read. An empty path stands for the built-in text or questions.
struct WorkloadRequest {
    Workload::Kind kind = Workload::Kind::Text;
    std::filesystem::path path;
    std::optional<size_t> context;
    std::optional<size_t> chunks;
    Orderings orderings = Orderings::Cyclic;
    /// Empty for the one in the settings, or else the default.
    std::string instruction;
    /// The most that a calibration runs.
    std::optional<size_t> tokens;
    Preparation preparation;
    /// How much a calibration was to read of this data, as calibrationLengthOf() counts. Scoring leaves its part out,
    /// or says that it could not, and measuring keeps to that part.
    size_t calibrated = 0;
};

enum class Purpose : uint8_t {
    /// The start of the text, as llama-perplexity takes it.
    Evaluation,
    /// A little from across the text, since it is run once for each tensor.
    Sensitivity,
    Importance,
    /// Has a built-in text of its own, and keeps conversations apart.
    Calibration
};

/// The tokens, or else the pictures or sounds, that a calibration on this request runs at most.
size_t calibrationLengthOf(const WorkloadRequest& request);
/// For people, and as a calibration records it.
std::string workloadNameOf(const WorkloadRequest& request);

Workload loadWorkload(const WorkloadRequest& request, Purpose purpose);

} // namespace tierscope
