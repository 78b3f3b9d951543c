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
    bool exact = true;

    double snr() const { return -20 * std::log10(relativeError); }

    static Measurement of(const ErrorSums& sums, const Statistics& statistics, bool weighted, bool exact);
};

/// A tensor with what its encoders are handed.
struct Subject {
    const Tensor& tensor;
    size_t index;
    Statistics statistics;
    const PlanOptions& options;

    bool isWeighted() const { return options.importance && options.importance->covers(index); }
};

/// Encodes the rows as export does, decodes those bytes, and returns the decoded values.
const float* roundTrip(const Codec& codec, const float* values, Extents2D extents, const Guidance& guidance,
                       Workspace& workspace);

/// Measures a whole tensor at several codecs, a slice at a time so that more urgent work can come between.
/// Each tile is read once and run through every codec while it is in the cache.
class ExactPass {
public:
    ExactPass(const Tensor& tensor, std::vector<CodecPtr> codecs);

    const std::vector<CodecPtr>& codecs() const { return m_codecs; }
    bool isFinished() const { return m_next == m_tiles.size(); }
    double progress() const { return static_cast<double>(m_next) / static_cast<double>(m_tiles.size()); }

    /// About a tenth of a second of work.
    void advance(const Subject& subject, const Task& task, std::span<Workspace> workspaces);
    Measurement result(const Subject& subject, size_t codec) const;

private:
    std::vector<CodecPtr> m_codecs;
    bool m_isSlow;
    std::vector<Tile> m_tiles;
    std::vector<ErrorSums> m_sums;
    size_t m_next = 0;
};

} // namespace tierscope
