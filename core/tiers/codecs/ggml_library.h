#pragma once

#include "platform/system.h"
#include "tiers/codecs/block_codec.h"

namespace tierscope {

/// The start of ggml_type_traits.
struct GgmlTypeTraits {
    const char* name;
    int64_t blockWeights;
    int64_t interleave;
    size_t blockBytes;
    bool isQuantised;
    void (*toFloat)(const void*, float*, int64_t);
};

/// libggml-base, from the user's own llama.cpp. It aborts the process on a broken precondition, so every call into
/// it goes through a codec that checks them first.
class GgmlLibrary {
public:
    /// Loaded once: from TIERSCOPE_GGML, else from the settings, else from beside the llama.cpp programs on PATH.
    static const GgmlLibrary& instance();

    bool isLoaded() const { return m_library.has_value(); }
    /// Throws if it is not loaded.
    const SharedLibrary& library() const;
    const std::string& whyMissing() const { return m_whyMissing; }
    /// Where it is and which build, for display and for cache keys.
    const std::string& description() const { return m_description; }

    /// The library's own codec for a ggml type. It reports whyMissing() if the library or the type is absent.
    CodecPtr codec(int typeId, std::string_view name, BlockSize block) const;

private:
    GgmlLibrary();

    std::optional<SharedLibrary> m_library;
    std::string m_whyMissing;
    std::string m_description;
};

} // namespace tierscope
