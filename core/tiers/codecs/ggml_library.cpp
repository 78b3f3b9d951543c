#include "tiers/codecs/ggml_library.h"

#include "base/error.h"
#include "base/text.h"
#include "platform/llama_install.h"
#include "platform/local_file.h"
#include "storage/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace tierscope {
namespace {

using QuantizeChunk = size_t(int type, const float*, void*, int64_t start, int64_t rows, int64_t columns,
                             const float* importance);

struct GgmlFunctions {
    QuantizeChunk* encode = nullptr;
    void (*decode)(const void*, float*, int64_t) = nullptr;
};

class GgmlCodec final : public Codec {
public:
    GgmlCodec(Traits traits, int typeId, BlockSize block, GgmlFunctions functions, std::string whyMissing)
        : Codec(std::move(traits))
        , m_typeId(typeId)
        , m_block(block)
        , m_functions(functions)
        , m_whyMissing(std::move(whyMissing))
    {
    }

    std::string whyMissing() const override { return m_whyMissing; }
    PlaneSizes rowBytes(size_t columns) const override { return {columns / m_block.weights * m_block.bytes}; }

    void encode(const float* values, Extents2D extents, const Guidance& guidance, const Planes& out) const override
    {
        check(extents);
        if (traits().needsImportance && guidance.importance.empty())
            throw Error(fmt::format("ggml type {} cannot be encoded without an importance matrix.", m_typeId));
        std::vector<float> row(extents.columns);
        std::vector<float> importance(guidance.importance.empty() ? 0 : extents.columns);
        for (size_t index = 0; index < extents.rows; ++index) {
            const size_t start = index * extents.columns;
            std::transform(values + start, values + start + extents.columns, row.begin(), tamed);
            if (!importance.empty())
                tameImportance(guidance.importance.subspan(start % guidance.importance.size(), extents.columns),
                               importance);
            m_functions.encode(m_typeId, row.data(), out[0] + index * rowBytes(extents.columns)[0], 0, 1,
                               static_cast<int64_t>(extents.columns), importance.empty() ? nullptr : importance.data());
        }
    }

    void decode(const Planes& in, Extents2D extents, float /*tensorScale*/, float* out) const override
    {
        check(extents);
        m_functions.decode(in[0], out, static_cast<int64_t>(extents.weights()));
    }

private:
    /// The grid searches assert that they found a point, which fails once their sums overflow or underflow.
    static float tamed(float value) { return std::abs(value) < 1e-12F ? 0 : std::clamp(value, -65504.0F, 65504.0F); }

    static void tameImportance(std::span<const float> given, std::vector<float>& out)
    {
        // A power of two changes no rounding.
        const float most = std::max(*std::ranges::max_element(given), 1e-30F);
        const float unit = std::ldexp(1.0F, -std::ilogb(most));
        std::ranges::transform(given, out.begin(), [unit](float value) { return std::max(value * unit, 1e-10F); });
    }

    void check(Extents2D extents) const
    {
        if (!m_whyMissing.empty())
            throw Error(fmt::format("ggml type {} {}.", m_typeId, m_whyMissing));
        if (extents.columns % m_block.weights != 0)
            throw Error(fmt::format("ggml type {} cannot hold rows of {}.", m_typeId, extents.columns));
    }

    int m_typeId;
    BlockSize m_block;
    GgmlFunctions m_functions;
    std::string m_whyMissing;
};

std::optional<std::filesystem::path> libraryNear(const std::filesystem::path& folder)
{
    const std::string name = SharedLibrary::fileName("ggml-base");
    for (const char* step : {".", "lib", "../lib", "../lib64", "../lib/x86_64-linux-gnu", "../lib/aarch64-linux-gnu"}) {
        // The plain name, or else the newest of "libggml-base.so.0", ".so.1" and so on.
        std::error_code ignored;
        std::vector<std::filesystem::path> found;
        for (const auto& entry : std::filesystem::directory_iterator(folder / step, ignored)) {
            const std::string file = entry.path().filename().string();
            if ((file == name || globMatches(name + ".[0-9]*", file)) && entry.is_regular_file(ignored))
                found.push_back(entry.path());
        }
        if (!found.empty())
            return std::filesystem::canonical(*std::ranges::max_element(found, {}, [&](const auto& path) {
                return std::pair(path.filename() == name, naturalSortKey(path.string()));
            }));
    }
    return std::nullopt;
}

std::optional<std::filesystem::path> findGgml()
{
    std::filesystem::path named = environmentValue("TIERSCOPE_GGML");
    if (named.empty())
        named = readSetting(kLlamaCppSetting);
    if (!named.empty()) {
        std::error_code ignored;
        // It may name one of the programs.
        if (named.filename().string().starts_with("llama") && !named.has_extension()
            && std::filesystem::is_regular_file(named, ignored))
            named = std::filesystem::canonical(named).parent_path();
        return std::filesystem::is_directory(named, ignored)
            ? libraryNear(named).value_or(named / SharedLibrary::fileName("ggml-base"))
            : std::filesystem::absolute(named);
    }
    for (const char* name : {"llama-quantize", "llama-server", "llama-cli", "llama"}) {
        if (const auto program = findProgram(name)) {
            if (auto library = libraryNear(program->parent_path()))
                return library;
        }
    }
    return libraryNear(ownLlamaFolder() / "bin");
}

} // namespace

const GgmlLibrary& GgmlLibrary::instance()
{
    static const GgmlLibrary library;
    return library;
}

GgmlLibrary::GgmlLibrary()
{
    try {
        const auto path = findGgml();
        if (!path) {
            m_whyMissing = "needs libggml-base: put llama.cpp on PATH, or name its folder in the settings";
            return;
        }
        const LocalFile file(*path);
        const SharedLibrary library(*path);
        // Builds too old to report a version also lack some of the types, and abort when asked about them.
        const char* version = library.function<const char*()>("ggml_version")();
        m_description = fmt::format("ggml {} ({}) at {}", version, formatBytes(file.size()), path->string());
        m_library = library;
    } catch (const std::exception& error) {
        const std::string_view cause = error.what();
        m_whyMissing = fmt::format("needs libggml-base ({})", cause.substr(0, cause.find_last_not_of('.') + 1));
    }
}

const SharedLibrary& GgmlLibrary::library() const
{
    if (!m_library)
        throw Error(fmt::format("This {}.", m_whyMissing));
    return *m_library;
}

CodecPtr GgmlLibrary::codec(int typeId, std::string_view name, BlockSize block) const
{
    // IQ2_XXS, IQ2_XS and IQ1_S abort without an importance matrix.
    const Codec::Traits traits{.key = fmt::format("{} by {}", name, m_description),
                               .columnMultiple = block.weights,
                               .needsImportance = typeId == 16 || typeId == 17 || typeId == 19,
                               .isGrid = true};
    GgmlFunctions functions;
    std::string why = m_whyMissing;
    if (m_library) {
        try {
            const GgmlTypeTraits* type =
                m_library->function<const GgmlTypeTraits*(int)>("ggml_get_type_traits")(typeId);
            if (!type->name || !equalsIgnoringCase(type->name, name) || type->blockBytes != block.bytes
                || !type->toFloat)
                why = fmt::format("is not in this libggml-base ({})", m_description);
            functions = {m_library->function<QuantizeChunk>("ggml_quantize_chunk"), type->toFloat};
        } catch (const Error&) {
            why = fmt::format("needs a newer libggml-base than {}", m_description);
        }
    }
    return std::make_shared<GgmlCodec>(traits, typeId, block, functions, why);
}

} // namespace tierscope
