#pragma once

#include "model/layout.h"
#include "model/plan.h"
#include "model/tile_reader.h"

#include <unordered_map>

namespace tierscope {

/// What one tier would mean for one tensor.
struct Offer {
    /// Why the tensor cannot be stored so, or empty if it can.
    std::string unavailable;
    /// What measures it. An unavailable tier may still have one.
    CodecPtr codec;
    uint64_t bytes = 0;
    /// The source already has this tier, so its bytes are copied.
    bool copies = false;
    /// The runtime turns it back into floats when it loads the model.
    bool expandsAtLoad = false;

    bool isAvailable() const { return unavailable.empty(); }
};

struct Preset {
    std::string_view name;
    std::string_view sentence;
    Compute compute = Compute::Fp32;
    /// Asks for the model in full precision, so a source that already is needs no copy.
    bool isOriginal = false;
};

/// A preset's tier for one tensor. Where it is not the wanted one, `why` gives the reason.
struct PresetChoice {
    const Tier* wanted = nullptr;
    const Tier* tier = nullptr;
    std::string why;
};

struct MetadataEntry {
    std::string key;
    /// Cut short where it is long.
    std::string value;
    /// The length of an array, or 0.
    uint64_t items = 0;
};

struct MemoryPart {
    std::string name;
    uint64_t bytes = 0;
};

/// How a model holds a tensor of the model that it was made from.
struct Counterpart {
    /// Gives a tile of the original's rows.
    using Reader = std::function<void(const Tile&, TileReader&, float*)>;

    std::string type;
    const Tier* tier = nullptr;
    uint64_t bytes = 0;
    /// Empty if it cannot be decoded.
    Reader read;
    std::optional<size_t> blockSize;
};

/// Reads a decodable tensor with its rows cut as those of another of the same shape.
Counterpart::Reader readerLike(Tensor tensor, const Tensor& original);

/// A list of files opened read-only, and the rules of their format. It never changes, and any thread may use it.
class Model {
public:
    struct Contents {
        /// As the user named it: a file, or a folder.
        std::filesystem::path path;
        /// The file to load comes first.
        std::vector<InputFilePtr> files;
        /// Other files that a download includes, such as a folder's tokenizer.
        std::vector<InputFilePtr> companions;
        std::vector<Tensor> tensors;
        std::vector<MetadataEntry> metadata;
        /// Generated for trying the program, not trained.
        bool isSynthetic = false;
        /// What the format found worth saying, a sentence each.
        std::vector<std::string> notes;
    };

    virtual ~Model() = default;

    const std::filesystem::path& path() const { return m_contents.path; }
    const std::filesystem::path& mainFile() const { return m_contents.files.front()->path(); }
    const std::vector<InputFilePtr>& files() const { return m_contents.files; }
    const std::vector<InputFilePtr>& companions() const { return m_contents.companions; }
    const std::vector<Tensor>& tensors() const { return m_contents.tensors; }
    const std::vector<MetadataEntry>& metadata() const { return m_contents.metadata; }
    bool isSynthetic() const { return m_contents.isSynthetic; }

    /// By id. Null if there is none.
    const Tensor* find(const std::string& id) const;
    /// Of one of this model's own tensors.
    size_t indexOf(const Tensor& tensor) const { return static_cast<size_t>(&tensor - tensors().data()); }
    virtual std::optional<Counterpart> counterpartOf(const Tensor& original) const;

    uint64_t weights() const;
    /// What to know when reading its figures, a sentence each.
    std::vector<std::string> notes() const;
    void checkUnchanged() const;
    /// Throws an Error that reads "<file>: tensor <id> <cause>."
    [[noreturn]] void failOnTensor(size_t tensor, std::string_view cause) const;

    virtual TierFamily family() const = 0;
    const Tiers& tiers() const { return tiersOf(family()); }
    size_t indexOf(const Tier& tier) const;
    /// Whether the block size and the compute type mean anything here.
    virtual bool hasGraphOptions() const = 0;

    virtual Offer offer(size_t tensor, const Tier& tier, const PlanOptions& options) const = 0;
    /// The tier that the plan encodes the tensor to, or null if its bytes are copied.
    virtual const Tier* encodedTier(size_t tensor, const Plan& plan) const;

    virtual std::span<const Preset> presets() const = 0;
    virtual std::string_view defaultPreset() const = 0;
    /// A choice for each tensor.
    virtual std::vector<PresetChoice> choose(const Preset& preset, const PlanOptions& options) const = 0;

    /// The path of the file to load. Without an output, or with one that ends in a slash, it has the ecosystem's name
    /// for the preset or, given none, for a hand-picked mix, beside the source or in that folder.
    virtual std::filesystem::path outputFile(const std::filesystem::path& output, const Preset* preset,
                                             double bitsPerWeight) const = 0;
    /// `preset` is the one that the plan equals, if any.
    virtual Layout layout(const Plan& plan, const Preset* preset, const std::filesystem::path& output) const = 0;
    /// A file pads each tensor to a multiple of this.
    virtual uint64_t alignment() const { return 1; }
    /// What the runtime holds once it has loaded the plan's model, without its working buffers.
    virtual std::vector<MemoryPart> memoryParts(const Plan& plan, uint64_t contextTokens) const = 0;
    /// Reads the items of a metadata array from the file.
    virtual std::vector<std::string> metadataItems(size_t /*entry*/) const { return {}; }
    /// A line to paste that loads the source itself.
    virtual std::string loadLine() const = 0;
    /// What the source itself needs to run.
    virtual std::optional<Runtime> runtime() const { return {}; }

protected:
    explicit Model(Contents contents);

private:
    Contents m_contents;
    std::unordered_map<std::string, size_t> m_byId;
};

using ModelPtr = std::shared_ptr<const Model>;

uint64_t totalSize(const std::vector<InputFilePtr>& files);

} // namespace tierscope
