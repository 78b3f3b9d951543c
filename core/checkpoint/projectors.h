#pragma once

#include "checkpoint/conversion.h"
#include "checkpoint/tensor_map.h"

namespace tierscope::checkpoint {

/// The encoders of pictures and sound as they are converted, into the file that llama.cpp calls a projector.
struct Encoders {
    /// The keys that all vision towers have. `mean` and `deviation` are the usual ones of a pixel's three channels.
    void startVision(uint64_t imageSize, double epsilon, const nlohmann::json& mean,
                     const nlohmann::json& deviation) const;

    const Config& whole;
    const Config vision;
    /// The image processor's settings.
    const nlohmann::json processor;
    ConvertedFile& file;
    const Module root;
    /// The language model's.
    const Size textWidth;

    const Size width = vision.size("hidden_size");
    const Size inner = vision.size("intermediate_size");
    const Size heads = vision.size({"num_attention_heads", "num_heads"});
    const Size patch = vision.size("patch_size");
};

/// Takes the encoders' tensors out of the model's.
Arrays removeEncoders(TensorMap& tensors);
/// `embeddingOf` gives a token's row of the language model's embedding.
ConvertedFile convertProjector(const Config& whole, Arrays arrays, Folder& folder,
                               const std::function<Array(const std::string&)>& embeddingOf);

/// gemma4_projector.cpp
void convertGemma4Encoders(const Encoders& encoders);

} // namespace tierscope::checkpoint
