#pragma once

#include "model/calibration.h"

namespace tierscope {

enum class Rounding : uint8_t {
    /// Each block alone, steered by the mean squares.
    Plain,
    Feedback
};

/// An importance matrix or a calibration, fitted to one model. Every row that it hands out is finite, not negative and
/// not all zero.
class Importance {
public:
    /// Throws if no entry fits any tensor and, for feedback, if any entry is damaged or another model's.
    Importance(ImportanceFile source, const std::vector<Tensor>& tensors, Rounding rounding = Rounding::Plain);

    Rounding rounding() const { return m_calibration ? Rounding::Feedback : Rounding::Plain; }
    /// An importance matrix is none, even where it was opened as one.
    bool isCalibration() const { return m_calibration && !m_source.inputs.empty(); }
    /// "calibration" or "importance matrix"
    std::string_view noun() const { return isCalibration() ? "calibration" : "importance matrix"; }
    const InputFilePtr& file() const { return m_source.file; }
    /// Whether its file is in the cache or a scratch folder, and so may be gone tomorrow.
    bool isTransient() const;
    const std::string& dataset() const { return m_source.dataset; }
    uint32_t chunks() const { return m_source.chunks; }
    uint64_t tokens() const { return m_source.tokens; }
    size_t entryCount() const { return m_entryCount; }

    bool covers(size_t tensor) const { return !m_tensors[tensor].values.empty(); }
    /// One figure per column, or nothing if the tensor is not covered.
    std::span<const float> row(size_t tensor, size_t expert) const;
    /// The median of those, which a few huge inputs do not move. Zero if the tensor is not covered.
    float usualSquare(size_t tensor) const { return m_tensors[tensor].usualSquare; }
    /// The tokens that each of the tensor's experts saw. Empty where the file does not say.
    const std::vector<float>& tokensByExpert(size_t tensor) const { return m_tensors[tensor].counts; }
    /// Empty but for an ONNX model's calibration.
    const ValueRanges& ranges() const { return m_source.ranges; }
    bool hasFeedback(size_t tensor) const { return m_calibration && m_calibration->covers(tensor); }
    /// See Calibration. Both are zero without one.
    double roundingNoise(size_t tensor, bool isWide) const
    {
        return m_calibration ? m_calibration->roundingNoise(tensor, isWide) : 0;
    }
    double usualTrace(size_t tensor) const { return m_calibration ? m_calibration->usualTrace(tensor) : 0; }
    /// Null where the tensor is rounded plainly.
    std::shared_ptr<const Feedback> feedback(size_t tensor, size_t expert) const;
    /// Identifies the tensor's figures in caches. Zero if it is not covered.
    uint64_t fingerprint(size_t tensor) const { return m_tensors[tensor].fingerprint; }
    /// The same for all that it holds.
    uint64_t fingerprint() const;
    /// What was missing, set aside or repaired, a sentence each.
    const std::vector<std::string>& notes() const { return m_notes; }

private:
    struct Columns {
        std::vector<float> values;
        size_t columns = 0;
        uint64_t fingerprint = 0;
        float usualSquare = 0;
        std::vector<float> counts;
    };

    void noteWeakFeedback(const std::vector<Tensor>& tensors);

    ImportanceFile m_source;
    std::unique_ptr<Calibration> m_calibration;
    size_t m_entryCount;
    std::vector<Columns> m_tensors;
    std::vector<std::string> m_notes;
};

using ImportancePtr = std::shared_ptr<const Importance>;

} // namespace tierscope
