#pragma once

#include "checkpoint/conversion.h"
#include "checkpoint/tensor_map.h"

namespace tierscope::checkpoint {

/// A language model as it is converted: its sizes, and the parts that most families have. A family is a function that
/// calls these, in families.h.
struct TextModel {
    /// `outer` is the config of the whole, and is `own` for a model with no other parts.
    TextModel(const Config& outer, const Config& own, TensorMap& source, Conversion& result);

    /// Writes the keys that all have.
    void start(std::string_view architecture);

    /// Whether its class is one that ends at the last norm.
    bool isHeadless() const;
    /// What llama.cpp's architecture does with a head of its own.
    enum class Head : uint8_t { Optional, Required, Impossible };
    /// The embedding and the head.
    void ends(Head place = Head::Optional, const std::string& embedding = "embed_tokens",
              const std::string& output = "lm_head") const;

    struct Attention {
        bool hasInputBiases = false;
        bool hasOutputBias = false;
        /// llama.cpp rotates neighbouring rows of a head, where transformers rotates rows half a head apart.
        bool pairsRows = false;
        /// Over each head's queries and keys.
        bool hasNorms = false;
        /// The query matrix also gives a gate for each output.
        bool hasGate = false;
    };
    void attention(const Module& layer, const Attention& kind) const;
    void norm(const Module& module, const std::string& from, const std::string& to) const;
    /// The gate, up and down matrices of `mlp`, whose GGUF names end in `suffix`.
    void gatedMlp(const Module& mlp, const Size& inner, bool hasBiases = false, const std::string& suffix = {}) const;
    /// Writes their keys too.
    Size expertCount() const;
    /// The routed experts of `mlp`, in any of the ways that they are saved.
    void experts(const Module& mlp, const Size& inner) const;
    /// Of gate and up matrices that lie one after the other for each expert.
    void splitExperts(const Module& mlp, const std::optional<Array>& both) const;

    /// Tells llama.cpp which layers have the window, if they are not all but the last of each `usualPeriod`.
    void windows(const std::vector<bool>& isWindowed, uint32_t usualPeriod) const;
    /// For an architecture that llama.cpp runs without its window.
    void noteUnusedWindow() const;

    const Config& whole;
    const Config& config;
    const Config rotary;
    ConvertedFile& file;
    std::vector<std::string>& notes;
    const Module root;

    const uint32_t layers;
    const Size width;
    const Size heads;
    Size keyHeads;
    /// The length of one.
    Size head;
    const Size vocabulary;
    /// For a family whose norms hold their gain less 1.
    Change normChange;
};

Array plusOne(const Array& array);
/// See TextModel::Attention::pairsRows.
Change pairingRows(size_t head);

} // namespace tierscope::checkpoint
