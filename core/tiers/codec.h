#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace tierscope {

/// Raise this whenever any encoder's bytes or any measured figure changes: it retires cached measurements.
inline constexpr int kCodecVersion = 5;

/// Sums over a tensor's finite weights.
struct Statistics {
    uint64_t count = 0;
    uint64_t zeros = 0;
    uint64_t nonFinite = 0;
    double sumAbs = 0;
    double sumSquares = 0;
    double peak = 0;
    /// Scaled up from some of the rows.
    bool isRough = false;

    Statistics& operator+=(const Statistics& other)
    {
        count += other.count;
        zeros += other.zeros;
        nonFinite += other.nonFinite;
        sumAbs += other.sumAbs;
        sumSquares += other.sumSquares;
        peak = std::max(peak, other.peak);
        return *this;
    }
};

inline constexpr size_t kMaxPlanes = 3;
using PlaneSizes = std::array<size_t, kMaxPlanes>;
using Planes = std::array<uint8_t*, kMaxPlanes>;

struct Extents2D {
    size_t rows = 0;
    size_t columns = 0;

    size_t weights() const { return rows * columns; }
    bool operator==(const Extents2D&) const = default;
};

class Feedback;

/// What an encoder knows beyond the rows in front of it.
struct Guidance {
    /// Codec::tensorScale() of the whole tensor.
    float tensorScale = 1;
    /// One figure per weight, repeated until the rows are covered. Empty for none.
    std::span<const float> importance;
    /// Given when the rows are cut from longer ones: the largest magnitude in each whole row.
    std::span<const float> rowPeaks;
    /// For whole rows only. A codec that takes it needs no importance.
    const Feedback* feedback = nullptr;
};

/// Pure arithmetic: rows of floats to planes of bytes, and back. Each row has the same size in a given plane.
class Codec {
public:
    enum class TensorScale : uint8_t {
        None,
        /// Needed to encode, and written into the blocks.
        Folded,
        /// One f32 stored beside the planes.
        Stored
    };

    struct Traits {
        /// Tells this arithmetic from every other, in caches.
        std::string key;
        /// Row lengths must be a multiple of this.
        size_t columnMultiple = 1;
        TensorScale tensorScale = TensorScale::None;
        /// Plain floats, which can hold NaN and infinity.
        bool isFloat = false;
        /// Larger weights may be clipped. Most codecs scale by an fp16 number; zero is for those that have no limit.
        float largestValue = 65504;
        /// Gives back every 32-bit float as it was.
        bool isLossless = false;
        /// Searches a grid of points, which takes several times as long as other encoders do.
        bool isGrid = false;
        /// Floats of any width are rounded plainly.
        bool takesFeedback = !isFloat;
    };

    explicit Codec(Traits traits)
        : m_traits(std::move(traits))
    {
    }
    virtual ~Codec() = default;

    const Traits& traits() const { return m_traits; }
    uint64_t payloadBytes(Extents2D extents) const;

    virtual PlaneSizes rowBytes(size_t columns) const = 0;
    virtual float tensorScale(const Statistics& /*statistics*/) const { return 1; }
    /// The values must be finite unless the codec is a float one.
    virtual void encode(const float* values, Extents2D extents, const Guidance& guidance, const Planes& out) const = 0;
    virtual void decode(const Planes& in, Extents2D extents, float tensorScale, float* out) const = 0;

private:
    Traits m_traits;
};

using CodecPtr = std::shared_ptr<const Codec>;

/// Scratch memory that grows as needed and is never cleared.
template <typename T>
class Buffer {
public:
    T* reserve(size_t count)
    {
        if (count > m_capacity) {
            m_items.reset();
            m_items = std::make_unique_for_overwrite<T[]>(count); // NOLINT(modernize-avoid-c-arrays)
            m_capacity = count;
        }
        return m_items.get();
    }

private:
    std::unique_ptr<T[]> m_items; // NOLINT(modernize-avoid-c-arrays)
    size_t m_capacity = 0;
};

/// Room in the buffer for these rows, plane after plane.
Planes planesIn(Buffer<uint8_t>& buffer, const Codec& codec, Extents2D extents);

} // namespace tierscope
