#pragma once

#include "tiers/codec.h"

namespace tierscope {

/// Rows are sampled in runs of this many weights, the largest block of any codec. A row's last run may be shorter.
inline constexpr size_t kRunWeights = 256;

/// Adds a row to the statistics and returns its largest finite magnitude. Each run's entry in `runSizes` becomes the
/// summed squares of the peaks of its eight parts, which is what a block format's error grows with.
float surveyRow(const float* values, size_t count, Statistics& statistics, double* runSizes);

/// The largest magnitude, or NaN or infinity if the values hold one.
float largestMagnitude(const float* values, size_t count);

struct ErrorSums {
    double squaredError = 0;
    double weightedError = 0;
    double weightedSignal = 0;
    double largestError = 0;
    double zeros = 0;
    // With a calibration: the sums over rows of eᵀHe and of wᵀHw, and what the first would be for noise with an MSE
    // of 1.
    double outputError = 0;
    double outputSignal = 0;
    double outputOfUnitNoise = 0;

    /// Adds `other`, standing for `factor` times as many weights.
    void add(const ErrorSums& other, double factor = 1);
};

/// `importance` is as in Guidance.
ErrorSums compareValues(const float* original, const float* decoded, size_t count, std::span<const float> importance);

/// out[column x outStride + row] = in[row x extents.columns + column]
void transposeFloats(const float* in, Extents2D extents, float* out, size_t outStride);

/// The instruction set that the kernels run on, such as "AVX2".
std::string simdTargetName();

} // namespace tierscope
