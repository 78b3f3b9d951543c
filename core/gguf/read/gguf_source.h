#pragma once

#include "gguf/read/architectures.h"
#include "model/source.h"
#include <map>

namespace tierscope::gguf {

/// The projector and adapters that a Modelfile names, by the names that their copies get.
using Attachments = std::map<std::string, InputFilePtr>;

/// What writing a tensor needs, beside its Tensor.
struct StoredTensor {
    TensorRecord record;
    /// The "<stem>.scale" and "<stem>.input_scale" that are part of an NVFP4 or F8_E4M3 tensor.
    std::vector<TensorRecord> ownScales;
    /// A "<stem>.scale" exists, but is a tensor in its own right.
    bool scaleNameIsTaken = false;
};

/// A source in GGUF's terms, which is all that the GGUF target knows of it beyond its tensors.
struct Description {
    /// The first shard's, without its tensors.
    Header header;
    /// One for each of the source's tensors.
    std::vector<StoredTensor> tensors;
    Use use = Use::Text;
    /// For a model from Ollama: the lines of its Modelfile after the first.
    std::optional<std::string> modelfile;
    Attachments attachments;
    /// Without its tensors, which are the source's last.
    std::optional<Header> projector;
    /// Why a model that sees or hears has none, as an error's message.
    std::string whyNoProjector;
};

class GgufSource final : public Source {
public:
    GgufSource(Contents contents, Description description);

    const Description& description() const { return m_description; }
    std::vector<std::string> metadataItems(size_t entry) const override;
    std::string loadLine() const override;

private:
    Description m_description;
};

/// "blk.0.ffn_up.scale" for "blk.0.ffn_up.weight".
std::string scaleNameOf(std::string_view weightName);

/// Reads a GGUF file or, given any shard, its split set. `path` is what the user named.
/// `amend` is for a file that stands for something else.
std::unique_ptr<GgufSource> readSource(const InputFilePtr& file, const std::filesystem::path& path,
                                       const std::function<void(Source::Contents&, Description&)>& amend = {},
                                       const InputFilePtr& projector = nullptr);

} // namespace tierscope::gguf
