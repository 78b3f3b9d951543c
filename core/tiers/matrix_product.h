#pragma once

#include <cstddef>

namespace tierscope {

/// A product's result has a multiple of this many columns.
inline constexpr size_t kProductColumns = 16;

/// out[row][column] += the sum over `inner` of left(row, step) x right[step][column]. Each sum is taken in that order,
/// so the result does not depend on the vector width, or on how the rows are shared out.
struct MatrixProduct {
    size_t rows = 0;
    size_t inner = 0;
    size_t columns = 0;
    /// Its entry is at row x leftRowStride + step x leftStepStride, so it may be stored either way round.
    const float* left = nullptr;
    size_t leftRowStride = 0;
    size_t leftStepStride = 0;
    const float* right = nullptr;
    float* out = nullptr;
};

void addProduct(const MatrixProduct& product);

} // namespace tierscope
