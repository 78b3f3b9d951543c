#pragma once

#include "gguf/read/header.h"

namespace tierscope::gguf {

/// What a file is for, which decides the program that loads it.
enum class Use : uint8_t {
    Text,
    /// A language model in Ollama's own dialect.
    Ollama,
    Embeddings,
    Reranking,
    TextDiffusion,
    Speech,
    Vocoder,
    Draft,
    Projector,
    Adapter,
    ControlVector,
    ImportanceMatrix,
    Vocabulary,
    Images
};

/// Which layers attend to a window of tokens, where the file does not list them.
struct WindowRule {
    /// One layer in this many keeps every token. 0 for no rule.
    uint32_t period = 0;
    /// That layer is the first of each period, and not the last.
    bool startsFull = false;
    /// Where the file names no size.
    uint32_t tokens = 0;
    /// llama.cpp takes this size, whichever the file names.
    uint32_t forcedTokens = 0;
    /// Only models of this depth have windows.
    uint32_t onlyDepth = 0;
};

/// Which layers keep a state of fixed size.
enum class Recurrence : uint8_t {
    None,
    /// All, and none attends.
    Only,
    /// All, and they attend as well.
    BesideAttention,
    WithoutKeyHeads,
    WithoutKeyHeadsOrMlp,
    /// All but one in each interval.
    BetweenFullLayers
};

/// What llama.cpp does with "<architecture>.logit_scale".
enum class LogitScaling : uint8_t { Ignored, Multiplies, Divides };

/// What llama.cpp knows of an architecture that its files do not say.
struct ArchitectureRules {
    std::string_view name;
    Use use = Use::Text;
    /// For a draft model, where llama.cpp cannot tell it from the file.
    std::string_view draftType;
    bool hasCache = true;
    WindowRule window;
    Recurrence recurrence = Recurrence::None;
    uint32_t fullInterval = 4;
    /// The layers from this one on use an earlier layer's cache. 0 for no rule.
    uint32_t sharesFrom = 0;
    /// The rows for each token in the cache of an indexer that pools its keys.
    uint32_t pooledIndexRows = 3;
    /// One more layer, with one head, which the file does not count.
    bool hasRouterLayer = false;
    /// It compresses or leaves out parts of the cache in ways that are not followed here.
    bool keepsLess = false;
    LogitScaling logitScaling = LogitScaling::Ignored;
    /// The depth at which llama-quantize takes it for a 70 B model.
    int depthOf70B = 0;
};

/// The keys under a header's architecture, such as "block_count", and that architecture's rules.
class ModelKeys {
public:
    static constexpr uint64_t kMostLayers = 1 << 12;

    explicit ModelKeys(const Header& header);

    const std::string& architecture() const { return m_architecture; }
    /// Those of a plain decoder, for an architecture that is not in the table.
    const ArchitectureRules& rules() const { return *m_rules; }
    const Entry* find(std::string_view key) const;
    /// Clamped, so that a product of three cannot overflow.
    uint64_t figure(std::string_view key, uint64_t fallback = 0) const;
    /// One for each layer, from an array or a single figure. Empty without the key.
    std::vector<uint64_t> byLayer(std::string_view key) const;

    uint64_t layers() const { return std::min(figure("block_count"), kMostLayers); }
    /// Without the draft (MTP) layers at the end, unless there are no others.
    uint64_t mainLayers() const;
    /// What the head's outputs are multiplied by.
    double logitScale() const;

private:
    const Header& m_header;
    std::string m_architecture;
    const ArchitectureRules* m_rules;
};

} // namespace tierscope::gguf
