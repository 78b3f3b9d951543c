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
    size_t rowsPerChunk() const { return m_scored; }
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

/// Eight bytes that say what the arrays are, and then records. Each is a u64 count and that many f32 or, where bit 62
/// (a text) or bit 63 (a note) of the count is set, that many bytes.
struct ArrayOutputs {
    /// These have an array for each sample and, from some runners, its name as a text. A choice is a classifier's
    /// logits.
    static constexpr std::string_view kEmbeddings = "_embeds_";
    static constexpr std::string_view kChoices = "_choices";
    static constexpr std::string_view kLetters = "_letters";
    static constexpr std::string_view kTensors = "_tensors";
    /// The same with two arrays, for a model that does not say how it is pooled: by the mean, and by the first token.
    static constexpr std::string_view kTwoPoolings = "_pooled2";
    /// One score for each passage of each of the workload's searches.
    static constexpr std::string_view kRankings = "_ranking";
    /// For each sample: its name, and the decibels of kBands mel bands in each frame of what was spoken.
    static constexpr std::string_view kSpectra = "_spectra";
    static constexpr size_t kBands = 40;
    /// For each sample: its name and what was found, then the boxes that distances::matchBoxes() takes.
    static constexpr std::string_view kBoxes = "_boxes__";
    /// For each sample: its name and its top class's, then its logits and its true class or -1.
    static constexpr std::string_view kClasses = "_classes";
    /// For each sample: its name, what was written and the words of that. Then the original's tokens, the likeliest few
    /// at each step, and the log-probabilities of those with one more for all the rest.
    static constexpr std::string_view kWritten = "_written";
    /// The same, with its own class for each token or frame in place of the tokens. The background is -1.
    static constexpr std::string_view kLabels = "_labels_";

    std::string kind;
    std::vector<std::vector<float>> arrays;
    std::vector<std::string> texts;
    /// For the user, a sentence each.
    std::vector<std::string> notes;

    static ArrayOutputs read(const std::filesystem::path& path);
    void write(const std::filesystem::path& path) const;
};

/// Where a chat model's written outputs lie, beside its tokens. Only their arrays and notes count.
inline std::filesystem::path repliesBeside(std::filesystem::path outputs)
{
    return outputs += ".replies";
}

} // namespace tierscope
