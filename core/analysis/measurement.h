#pragma once

#include "analysis/survey.h"
#include "model/plan.h"
#include "tiers/row_math.h"

#include <cmath>

namespace tierscope {

/// The error of one tensor at one tier. A figure that does not exist is NaN.
struct Measurement {
    double mse = 0;
    /// sqrt(sum of squared errors / sum of squared weights)
    double relativeError = 0;
    /// An estimate gives the largest in its sample.
    double largestError = 0;
    /// The share of decoded weights that are zero.
    double sparsity = 0;
    /// The relative error with each column weighted by its importance.
    double weightedError = NAN;
    // These need a calibration.
    /// How far the layer's output moves: sqrt(sum of eᵀHe / sum of wᵀHw) over the rows.
    double outputError = NAN;
    /// The same on the weighted error's scale, which takes the inputs to be unrelated.
    double uncancelledError = NAN;
    /// The MSE of mere noise that would move the output as far.
    double uncancelledMse = NAN;
    bool exact = true;
    /// An estimate for which only some of the rows were read.
    bool isRough = false;
    // These two follow from the calibration and the device, and are not cached.
    /// The mean square of what the weights' errors add to an output, and of what the rounding of the inputs adds.
    double outputMse = 0;
    double roundingMse = 0;

    /// What stands before its figures.
    std::string_view mark() const { return exact ? "" : isRough ? "≈" : "~"; }
    /// What the rounding of the inputs adds, as a multiple of what the weights' errors do.
    double roundingShare() const { return roundingMse > 0 ? roundingMse / outputMse : 0; }
    /// On the output error's scale.
    double roundingError() const { return outputError * std::sqrt(roundingShare()); }
    double snr() const { return -20 * std::log10(relativeError); }

    static Measurement of(const ErrorSums& sums, const Statistics& statistics, bool weighted, bool exact);
};

/// Measures a whole tensor at several codecs, a slice at a time so that more urgent work can come between.
/// Each tile is read once and run through every codec while it is in the cache.
class ExactPass {
public:
    ExactPass(const Tensor& tensor, size_t index, std::vector<CodecPtr> codecs, PlanOptions options,
              const Statistics& statistics);

    const PlanOptions& options() const { return m_options; }
    const std::vector<CodecPtr>& codecs() const { return m_codecs; }
    bool isFinished() const { return m_next == m_tiles.size(); }
    double progress() const { return static_cast<double>(m_next) / static_cast<double>(m_tiles.size()); }

    /// About a tenth of a second of work.
    void advance(const Task& task, std::span<Workspace> workspaces);
    Measurement result(size_t codec) const;

private:
    const Tensor* m_tensor;
    size_t m_index;
    std::vector<CodecPtr> m_codecs;
    PlanOptions m_options;
    Statistics m_statistics;
    std::vector<TensorEncoder> m_encoders;
    bool m_isGrid;
    std::vector<Tile> m_tiles;
    std::vector<ErrorSums> m_sums;
    size_t m_next = 0;
};

} // namespace tierscope
