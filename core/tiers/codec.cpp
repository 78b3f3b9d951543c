#include "tiers/codec.h"

#include <numeric>

namespace tierscope {

uint64_t Codec::payloadBytes(Extents2D extents) const
{
    const PlaneSizes sizes = rowBytes(extents.columns);
    return std::accumulate(sizes.begin(), sizes.end(), uint64_t{0}) * extents.rows
        + (m_traits.tensorScale == TensorScale::Stored ? sizeof(float) : 0);
}

Planes planesIn(Buffer<uint8_t>& buffer, const Codec& codec, Extents2D extents)
{
    const PlaneSizes sizes = codec.rowBytes(extents.columns);
    uint8_t* next = buffer.reserve(codec.payloadBytes(extents));
    Planes planes{};
    for (size_t plane = 0; plane < kMaxPlanes; ++plane) {
        planes[plane] = next;
        next += sizes[plane] * extents.rows;
    }
    return planes;
}

} // namespace tierscope
