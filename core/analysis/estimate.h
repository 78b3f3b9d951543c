#pragma once

#include "analysis/measurement.h"

namespace tierscope {

/// How many runs a survey must keep for Sample to estimate from.
size_t runsToKeep(const Tensor& tensor);

/// Whether measuring all of the tensor costs little more than an estimate would.
bool isCheapToMeasure(const Tensor& tensor, const Codec& codec);

/// A survey's runs, laid out for encoders, each with the share of the tensor that it stands for.
class Sample {
public:
    /// A sample for grid codecs is smaller.
    Sample(const Tensor& tensor, size_t index, const PlanOptions& options, const Survey& survey, bool forGridCodecs);

    /// Of the whole tensor, rounded plainly.
    ErrorSums estimate(const TensorEncoder& encoder, Workspace& workspace) const;

private:
    struct Batch {
        Runs runs;
        std::vector<double> factors;
    };

    Statistics m_statistics;
    bool m_isWeighted;
    double m_weightsInZeroRows;
    std::map<size_t, Batch> m_batches;
};

} // namespace tierscope
