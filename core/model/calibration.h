#pragma once

#include "model/importance_contents.h"
#include "tiers/feedback.h"

#include <atomic>
#include <list>

namespace tierscope {

/// The most directions that a calibration may keep of one input.
inline constexpr size_t kMostDirections = 1024;
/// Longer rows are not calibrated.
inline constexpr size_t kMostCalibratedColumns = size_t{1} << 17;

/// A few of a decodable tensor's weights, which tell it from another model's tensor of the same name and shape.
std::vector<float> weightSample(const Tensor& tensor);

/// What lets a model's tensors be rounded with error feedback. Any thread may use it.
class Calibration {
public:
    Calibration(const ImportanceFile& source, size_t tensors);

    /// Throws, naming the tensor, if the entry is damaged or is another model's.
    void bind(size_t index, const Tensor& tensor, const ImportanceFile::Entry& entry);

    bool covers(size_t tensor) const { return m_tensors[tensor].has_value(); }
    uint64_t fingerprint(size_t tensor) const;
    /// Whether the tensor saw so few tokens that feedback is mostly held back.
    bool isThin(size_t tensor) const;
    /// Whether a handful of directions explain all that it read, as when the data repeats itself.
    bool isNarrow(size_t tensor) const;
    /// Of the inputs' rounding in wide or narrow blocks. Zero where it was not recorded.
    double roundingNoise(size_t tensor, bool isWide) const;
    /// As a Covariance has it, for the expert that saw most.
    double usualTrace(size_t tensor) const;
    /// `meanSquares` are the covered tensor's, for all its experts. The latest results are kept.
    std::shared_ptr<const Feedback> feedback(size_t tensor, size_t expert, std::span<const float> meanSquares) const;

private:
    struct Bound {
        size_t input = 0;
        std::vector<float> counts;
        /// A tied head, whose rows are also the embeddings.
        bool isLookedUp = false;
        std::vector<float> roundingNoise;
        double usualTrace = 0;
    };

    struct Kept {
        std::tuple<size_t, size_t, bool> key;
        std::mutex making;
        std::unique_ptr<Feedback> feedback;
        std::atomic<bool> isMade = false;
    };

    Covariance covarianceOf(const Bound& bound, size_t expert, std::span<const float> meanSquares) const;
    std::shared_ptr<Kept> placeFor(const std::tuple<size_t, size_t, bool>& key) const;

    InputFilePtr m_file;
    std::vector<ImportanceFile::Input> m_inputs;
    std::vector<std::optional<Bound>> m_tensors;
    mutable std::mutex m_mutex;
    /// The latest first.
    mutable std::list<std::shared_ptr<Kept>> m_kept;
};

} // namespace tierscope
