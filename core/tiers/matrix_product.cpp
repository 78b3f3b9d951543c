#include "tiers/matrix_product.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tiers/matrix_product.cpp"
#include <hwy/foreach_target.h>

#include "tiers/codecs/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {
namespace {

/// With two vectors to a row, the sums fill twelve of AVX2's sixteen registers.
constexpr size_t kPatchRows = 6;
/// Few enough that their part of the right matrix stays in the cache.
constexpr size_t kStepsAtOnce = 128;

template <size_t Rows, size_t Vectors>
HWY_INLINE void addPatch(const MatrixProduct& product, const float* left, const float* right, size_t steps, float* out)
{
    const size_t columns = product.columns;
    const size_t rowStride = product.leftRowStride;
    const size_t stepStride = product.leftStepStride;
    std::array<Floats, Rows * Vectors> sums;
    HWY_UNROLL(12)
    for (size_t at = 0; at < sums.size(); ++at)
        sums[at] = hn::LoadU(FloatTag(), out + at / Vectors * columns + at % Vectors * kLanes);
    for (size_t step = 0; step < steps; ++step, left += stepStride, right += columns) {
        HWY_UNROLL(12)
        for (size_t at = 0; at < sums.size(); ++at)
            sums[at] = hn::MulAdd(floats(left[at / Vectors * rowStride]),
                                  hn::LoadU(FloatTag(), right + at % Vectors * kLanes), sums[at]);
    }
    HWY_UNROLL(12)
    for (size_t at = 0; at < sums.size(); ++at)
        hn::StoreU(sums[at], FloatTag(), out + at / Vectors * columns + at % Vectors * kLanes);
}

template <size_t Rows>
HWY_NOINLINE void addRows(const MatrixProduct& product, size_t row, size_t firstStep, size_t steps)
{
    const float* left = product.left + row * product.leftRowStride + firstStep * product.leftStepStride;
    const float* right = product.right + firstStep * product.columns;
    float* out = product.out + row * product.columns;
    size_t column = 0;
    for (; column + 2 * kLanes <= product.columns; column += 2 * kLanes)
        addPatch<Rows, 2>(product, left, right + column, steps, out + column);
    if (column < product.columns)
        addPatch<Rows, 1>(product, left, right + column, steps, out + column);
}

void addWholeProduct(const MatrixProduct& product)
{
    for (size_t first = 0; first < product.inner; first += kStepsAtOnce) {
        const size_t steps = std::min(kStepsAtOnce, product.inner - first);
        size_t row = 0;
        // Four at the end are quicker than six and two.
        for (; row + kPatchRows <= product.rows && product.rows - row != 8; row += kPatchRows)
            addRows<kPatchRows>(product, row, first, steps);
        for (; row + 4 <= product.rows; row += 4)
            addRows<4>(product, row, first, steps);
        for (; row < product.rows; ++row)
            addRows<1>(product, row, first, steps);
    }
}

} // namespace
} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tierscope {

HWY_EXPORT(addWholeProduct);

void addProduct(const MatrixProduct& product)
{
    HWY_DYNAMIC_DISPATCH(addWholeProduct)(product);
}

} // namespace tierscope
#endif
