#pragma once

#include "platform/llama_install.h"
#include "tiers/tier.h"

#include <dlfcn.h>

namespace tierscope::testing {

/// libggml's own encoder and decoder for a tier, called as llama-quantize calls them.
class GgmlOracle {
public:
    explicit GgmlOracle(const Tier& tier)
        : m_type(static_cast<int>(tier.typeId))
        , m_encode(function<Encode>("ggml_quantize_chunk"))
        , m_rowSize(function<size_t(int, int64_t)>("ggml_row_size"))
        , m_decode(function<const TypeTraits*(int)>("ggml_get_type_traits")(m_type)->toFloat)
    {
    }

    /// Before version 1, its table ended with type 41.
    static bool has(const Tier& tier) { return tier.typeId < 42 || *function<const char*()>("ggml_version")() != '0'; }

    /// ggml aborts without it for some types.
    bool needsImportance() const { return function<bool(int)>("ggml_quantize_requires_imatrix")(m_type); }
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

    /// The start of ggml_type_traits.
    struct TypeTraits {
        const char* name;
        int64_t blockWeights;
        int64_t interleave;
        size_t blockBytes;
        bool isQuantised;
        void (*toFloat)(const void*, float*, int64_t);
    };

    /// From the libggml-base of the llama.cpp on PATH.
    template <typename Function>
    static Function* function(const char* name)
    {
        static const std::optional<LlamaProgram> program = findLlamaOnPath("llama-quantize");
        static void* const library =
            program ? ::dlopen(llamaLibrariesOf(program->path).libraries.back().c_str(), RTLD_NOW) : nullptr;
        void* address = library ? ::dlsym(library, name) : nullptr;
        if (!address)
            throw std::runtime_error(std::string("No llama.cpp on PATH has a libggml-base with ") + name);
        return reinterpret_cast<Function*>(address);
    }

    int m_type;
    Encode* m_encode;
    size_t (*m_rowSize)(int, int64_t);
    void (*m_decode)(const void*, float*, int64_t);
};

/// The tiers that ggml has too. F32 is a copy, and ternary is stored as TQ1_0.
inline Tiers tiersSharedWithGgml()
{
    Tiers tiers;
    std::ranges::copy_if(ggufFormat().tiers(), std::back_inserter(tiers), [](const Tier* tier) {
        return tier->name != "F32" && tier->name != "ternary" && GgmlOracle::has(*tier);
    });
    return tiers;
}

} // namespace tierscope::testing
