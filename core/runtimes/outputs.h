#pragma once

#include "platform/local_file.h"

#include <span>
#include <vector>

/// The two kinds of file in which a runner leaves a model's outputs.
namespace tierscope {

/// llama-perplexity's: "_logits_", u32 context, u32 vocabulary, u32 chunks and the i32 tokens. Then, for each scored
/// token, f32 step, f32 floor and a u16 for each vocabulary entry (padded to an even count), whose log-probability is
/// floor + step x u16. Anything less likely than the floor is raised to it.
class TokenOutputs {
public:
    static constexpr std::string_view kMagic = "_logits_";

    /// One position's distribution over the next token.
    struct Distribution {
        float step = 0;
        float floor = 0;
        std::span<const uint16_t> codes;
        size_t nextToken = 0;
    };

    /// A file that is not whole is an Error.
    explicit TokenOutputs(const std::filesystem::path& path);

    size_t rows() const { return m_chunks * m_scored; }
    bool hasSameTokens(const TokenOutputs& other) const;
    /// The row's codes are kept in `buffer`.
    Distribution row(size_t index, std::vector<uint16_t>& buffer) const;

private:
    LocalFile m_file;
    size_t m_context = 0;
    size_t m_scored = 0;
    size_t m_vocabulary = 0;
    size_t m_chunks = 0;
    std::vector<uint32_t> m_tokens;
};

/// Eight bytes that say what the arrays are, then for each a u64 count and that many f32.
struct ArrayOutputs {
    static constexpr std::string_view kEmbeddings = "_embeds_";
    static constexpr std::string_view kLetters = "_letters";
    static constexpr std::string_view kTensors = "_tensors";

    std::string kind;
    std::vector<std::vector<float>> arrays;

    static ArrayOutputs read(const std::filesystem::path& path);
    void write(const std::filesystem::path& path) const;
};

} // namespace tierscope
