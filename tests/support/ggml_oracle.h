#pragma once

#include "tiers/codecs/ggml_library.h"
#include "tiers/tier.h"

namespace tierscope::testing {

/// libggml's own encoder and decoder for a tier, called as llama-quantize calls them.
class GgmlOracle {
public:
    explicit GgmlOracle(const Tier& tier)
        : m_type(static_cast<int>(tier.typeId))
        , m_encode(GgmlLibrary::instance().library().function<Encode>("ggml_quantize_chunk"))
        , m_rowSize(GgmlLibrary::instance().library().function<size_t(int, int64_t)>("ggml_row_size"))
        , m_decode(GgmlLibrary::instance()
                       .library()
                       .function<const GgmlTypeTraits*(int)>("ggml_get_type_traits")(m_type)
                       ->toFloat)
    {
    }

    size_t rowBytes(size_t columns) const { return m_rowSize(m_type, static_cast<int64_t>(columns)); }

    void encode(const float* values, Extents2D extents, std::span<const float> importance, uint8_t* out) const
    {
        m_encode(m_type, values, out, 0, static_cast<int64_t>(extents.rows), static_cast<int64_t>(extents.columns),
                 importance.empty() ? nullptr : importance.data());
    }

    void decode(const uint8_t* bytes, size_t count, float* out) const
    {
        m_decode(bytes, out, static_cast<int64_t>(count));
    }

private:
    using Encode = size_t(int, const float*, void*, int64_t, int64_t, int64_t, const float*);

    int m_type;
    Encode* m_encode;
    size_t (*m_rowSize)(int, int64_t);
    void (*m_decode)(const void*, float*, int64_t);
};

/// The tiers with a codec of our own that ggml has too. F32 is a copy, and ternary is stored as TQ1_0.
inline Tiers tiersSharedWithGgml()
{
    Tiers tiers;
    std::ranges::copy_if(ggufFormat().tiers(), std::back_inserter(tiers), [](const Tier* tier) {
        return !tier->isGrid() && tier->name != "F32" && tier->name != "ternary";
    });
    return tiers;
}

} // namespace tierscope::testing
