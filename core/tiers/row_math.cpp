// Sums run over a fixed number of partial sums in a fixed order, so that no figure depends on the vector width.
#include "tiers/row_math.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tiers/row_math.cpp"
#include <hwy/foreach_target.h>

#include "tiers/codecs/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tierscope::HWY_NAMESPACE {
namespace {

constexpr size_t kParts = 8;

/// For runs whose squares do not fit a float, or that hold NaN or infinity.
HWY_NOINLINE double surveyInDoubles(const float* values, size_t count, Statistics& run)
{
    std::array<double, kParts> peaks{};
    for (size_t at = 0; at < count; ++at) {
        const double size = std::abs(values[at]);
        if (!std::isfinite(size)) {
            ++run.nonFinite;
            continue;
        }
        run.zeros += size == 0 ? 1 : 0;
        run.sumAbs += size;
        run.sumSquares += size * size;
        peaks[at % kParts] = std::max(peaks[at % kParts], size);
    }
    double runSize = 0;
    for (const double peak : peaks) {
        run.peak = std::max(run.peak, peak);
        runSize += peak * peak;
    }
    return runSize;
}

template <typename T>
HWY_INLINE T sumOfParts(const std::array<T, kParts>& parts)
{
    return ((parts[0] + parts[4]) + (parts[1] + parts[5])) + ((parts[2] + parts[6]) + (parts[3] + parts[7]));
}

/// `count` is a multiple of 16.
HWY_INLINE double surveyRun(const float* values, size_t count, Statistics& run)
{
    const RowTag tag;
    std::array<float, kParts> sums;
    std::array<float, kParts> squares;
    std::array<float, kParts> peakSquares;
    RowInts peak = hn::Zero(RowIntTag());
    RowInts zeros = hn::Zero(RowIntTag());
    for (size_t part = 0; part < kParts; part += kRowLanes) {
        RowFloats sum = hn::Zero(tag);
        RowFloats evenSquares = hn::Zero(tag);
        RowFloats oddSquares = hn::Zero(tag);
        RowInts partPeak = hn::Zero(RowIntTag());
        for (size_t at = part; at < count; at += 2 * kParts) {
            const RowFloats even = hn::Abs(hn::LoadU(tag, values + at));
            const RowFloats odd = hn::Abs(hn::LoadU(tag, values + at + kParts));
            const RowInts evenBits = hn::BitCast(RowIntTag(), even);
            const RowInts oddBits = hn::BitCast(RowIntTag(), odd);
            sum += even + odd;
            evenSquares = hn::MulAdd(even, even, evenSquares);
            oddSquares = hn::MulAdd(odd, odd, oddSquares);
            partPeak = hn::Max(partPeak, hn::Max(evenBits, oddBits));
            zeros -= hn::VecFromMask(RowIntTag(), evenBits == hn::Zero(RowIntTag()))
                + hn::VecFromMask(RowIntTag(), oddBits == hn::Zero(RowIntTag()));
        }
        hn::StoreU(sum, tag, &sums[part]);
        hn::StoreU(evenSquares + oddSquares, tag, &squares[part]);
        hn::StoreU(hn::BitCast(tag, partPeak) * hn::BitCast(tag, partPeak), tag, &peakSquares[part]);
        peak = hn::Max(peak, partPeak);
    }
    const auto largest = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(RowIntTag(), peak)));
    if (largest != 0 && !(largest > 1e-15F && largest < 1e15F))
        return surveyInDoubles(values, count, run);
    run.zeros = static_cast<uint64_t>(hn::GetLane(hn::SumOfLanes(RowIntTag(), zeros)));
    run.sumAbs = sumOfParts(sums);
    run.sumSquares = sumOfParts(squares);
    run.peak = largest;
    return sumOfParts(peakSquares);
}

float surveyRuns(const float* values, size_t count, Statistics& statistics, double* runSizes)
{
    Statistics row{.count = count};
    for (size_t start = 0; start < count; start += kRunWeights) {
        const size_t length = std::min(kRunWeights, count - start);
        Statistics run;
        *runSizes++ =
            length % 16 == 0 ? surveyRun(values + start, length, run) : surveyInDoubles(values + start, length, run);
        row += run;
    }
    statistics += row;
    return static_cast<float>(row.peak);
}

float peakOf(const float* values, size_t count)
{
    // As integers, the magnitudes keep their order and NaN is above infinity.
    Ints peaks = ints(0);
    size_t at = 0;
    for (; at + kLanes <= count; at += kLanes)
        peaks = hn::Max(peaks, bitsOf(hn::Abs(hn::LoadU(FloatTag(), values + at))));
    int32_t peak = hn::GetLane(hn::MaxOfLanes(IntTag(), peaks));
    for (; at < count; ++at)
        peak = std::max(peak, std::bit_cast<int32_t>(values[at]) & 0x7FFFFFFF);
    return std::bit_cast<float>(peak);
}

template <bool Weighted>
HWY_INLINE ErrorSums compareRun(const float* original, const float* decoded, size_t count, const float* importance)
{
    using Tag = hn::CappedTag<double, 4>;
    using Doubles = hn::Vec<Tag>;
    constexpr size_t lanes = hn::MaxLanes(Tag());
    constexpr size_t vectors = kParts / lanes;
    const Tag tag;
    const hn::Rebind<float, Tag> narrow;
    std::array<Doubles, vectors> squared;
    squared.fill(hn::Zero(tag));
    std::array<Doubles, vectors> weighted = squared;
    std::array<Doubles, vectors> signal = squared;
    Doubles largest = hn::Zero(tag);
    size_t at = 0;
    for (; at + kParts <= count; at += kParts) {
        for (size_t part = 0; part < vectors; ++part) {
            const size_t index = at + part * lanes;
            const Doubles value = hn::PromoteTo(tag, hn::LoadU(narrow, original + index));
            const Doubles error = value - hn::PromoteTo(tag, hn::LoadU(narrow, decoded + index));
            const Doubles square = error * error;
            squared[part] += square;
            largest = hn::Max(largest, square);
            if constexpr (Weighted) {
                const Doubles weight = hn::PromoteTo(tag, hn::LoadU(narrow, importance + index));
                weighted[part] += square * weight;
                signal[part] += value * value * weight;
            }
        }
    }
    std::array<std::array<double, kParts>, 3> parts;
    for (size_t part = 0; part < vectors; ++part) {
        hn::StoreU(squared[part], tag, &parts[0][part * lanes]);
        hn::StoreU(weighted[part], tag, &parts[1][part * lanes]);
        hn::StoreU(signal[part], tag, &parts[2][part * lanes]);
    }
    ErrorSums sums{sumOfParts(parts[0]), sumOfParts(parts[1]), sumOfParts(parts[2]),
                   std::sqrt(hn::GetLane(hn::MaxOfLanes(tag, largest)))};
    for (; at < count; ++at) {
        const double value = original[at];
        const double error = value - decoded[at];
        const double weight = Weighted ? importance[at] : 0;
        sums.add({error * error, error * error * weight, value * value * weight, std::abs(error)});
    }
    return sums;
}

ErrorSums compareAll(const float* original, const float* decoded, size_t count, std::span<const float> importance)
{
    ErrorSums sums;
    if (importance.empty())
        sums = compareRun<false>(original, decoded, count, nullptr);
    for (size_t at = 0; at < count && !importance.empty(); at += importance.size())
        sums.add(
            compareRun<true>(original + at, decoded + at, std::min(importance.size(), count - at), importance.data()));
    size_t zeros = 0;
    size_t at = 0;
    for (; at + kLanes <= count; at += kLanes)
        zeros += hn::CountTrue(FloatTag(), hn::LoadU(FloatTag(), decoded + at) == floats(0));
    sums.zeros = static_cast<double>(zeros + static_cast<size_t>(std::count(decoded + at, decoded + count, 0.0F)));
    return sums;
}

void transpose(const float* in, Extents2D extents, float* out, size_t outStride)
{
    // Sixteen rows at a time fill whole cache lines of the output.
    constexpr size_t band = 16;
    const size_t wholeRows = extents.rows / band * band;
    const size_t wholeColumns = extents.columns / 4 * 4;
    for (size_t first = 0; first < wholeRows; first += band) {
        std::array<const float*, band> rows;
        for (size_t row = 0; row < band; ++row)
            rows[row] = in + (first + row) * extents.columns;
        for (size_t column = 0; column < wholeColumns; column += 4) {
            std::array<std::array<Floats, 4>, band / kLanes> turned;
            for (size_t part = 0; part < turned.size(); ++part)
                loadFourColumns(&rows[part * kLanes], column, turned[part].data());
            for (size_t step = 0; step < 4; ++step) {
                for (size_t part = 0; part < turned.size(); ++part)
                    hn::StoreU(turned[part][step], FloatTag(),
                               out + (column + step) * outStride + first + part * kLanes);
            }
        }
    }
    for (size_t row = 0; row < extents.rows; ++row) {
        for (size_t column = row < wholeRows ? wholeColumns : 0; column < extents.columns; ++column)
            out[column * outStride + row] = in[row * extents.columns + column];
    }
}

int64_t runningTarget()
{
    return HWY_TARGET;
}

} // namespace
} // namespace tierscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tierscope {

HWY_EXPORT(surveyRuns);
HWY_EXPORT(peakOf);
HWY_EXPORT(compareAll);
HWY_EXPORT(transpose);
HWY_EXPORT(runningTarget);

void ErrorSums::add(const ErrorSums& other, double factor)
{
    squaredError += other.squaredError * factor;
    weightedError += other.weightedError * factor;
    weightedSignal += other.weightedSignal * factor;
    largestError = std::max(largestError, other.largestError);
    zeros += other.zeros * factor;
    outputError += other.outputError * factor;
    outputSignal += other.outputSignal * factor;
    outputOfUnitNoise += other.outputOfUnitNoise * factor;
}

float surveyRow(const float* values, size_t count, Statistics& statistics, double* runSizes)
{
    return HWY_DYNAMIC_DISPATCH(surveyRuns)(values, count, statistics, runSizes);
}

float largestMagnitude(const float* values, size_t count)
{
    return HWY_DYNAMIC_DISPATCH(peakOf)(values, count);
}

ErrorSums compareValues(const float* original, const float* decoded, size_t count, std::span<const float> importance)
{
    return HWY_DYNAMIC_DISPATCH(compareAll)(original, decoded, count, importance);
}

void transposeFloats(const float* in, Extents2D extents, float* out, size_t outStride)
{
    HWY_DYNAMIC_DISPATCH(transpose)(in, extents, out, outStride);
}

std::string simdTargetName()
{
    return hwy::TargetName(HWY_DYNAMIC_DISPATCH(runningTarget)());
}

} // namespace tierscope
#endif
