#pragma once

#include "analysis/measurement.h"

namespace tierscope {

/// A rectangle of a tensor's rows and columns.
struct Region {
    size_t firstRow = 0;
    size_t firstColumn = 0;
    Extents2D extents;

    bool operator==(const Region&) const = default;
};

/// A region in cells that each keep the largest magnitude in them, so that a lone outlier stays visible.
struct TensorMap {
    Region region;
    Extents2D cells;
    std::vector<float> weights;
    std::vector<float> errors;
};

/// A close look at one tensor at one tier. NaN and infinity count as zero.
struct Detail {
    static constexpr size_t kBins = 101;

    /// False where only some bands of rows were read.
    bool isComplete = false;
    uint64_t count = 0;
    double lowest = 0;
    double highest = 0;
    double mean = 0;
    double deviation = 0;
    /// 3 for a normal distribution.
    double kurtosis = 0;
    uint64_t zeros = 0;

    /// The bins run from -reach to reach, and the outer two take all that is beyond.
    double reach = 0;
    std::array<uint64_t, kBins> original{};
    std::array<uint64_t, kBins> decoded{};
    /// How many decoded values are below, at and above zero.
    std::array<uint64_t, 3> signs{};

    TensorMap map;
    /// Mean squared errors. A row or an expert that was not read is NaN.
    std::vector<float> rowErrors;
    std::vector<float> columnErrors;
    std::vector<float> expertErrors;
    /// The root mean square of each column's weights.
    std::vector<float> columnSizes;

    float tensorScale = 1;
    /// Of the runs of 16 weights, those that held something and decode to nothing.
    uint64_t blocks = 0;
    uint64_t underflowedBlocks = 0;
};

struct DetailRequest {
    const Tensor& tensor;
    size_t index;
    /// Null for a tensor that is copied.
    CodecPtr codec;
    PlanOptions options;
    /// Worked out from the rows that are read, if absent.
    std::optional<Statistics> statistics;
    /// What the map covers. Only its rows are read.
    Region region;
    /// With more weights than this in those rows, evenly spread bands of them are read.
    uint64_t mostWeights = UINT64_MAX;
    /// The histogram ends at this many mean magnitudes, or at the largest weight.
    double mostReach = HUGE_VAL;
};

Detail examine(const DetailRequest& request, const Task& task);

/// Sums over a few rows of one expert, rounded plainly.
struct ExpertSample {
    ErrorSums errors;
    Statistics statistics;
};

/// One for each of the tensor's experts. The request's region is not used, and `mostWeights` is for each expert.
std::vector<ExpertSample> sampleExperts(const DetailRequest& request, const Task& task);

} // namespace tierscope
