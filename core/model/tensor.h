#pragma once

#include "base/input_file.h"
#include "model/role.h"
#include "tiers/tier.h"

#include <optional>

namespace tierscope {

/// How a tensor lies in the source.
struct Storage {
    /// For a quantised ONNX weight, whose parts lie apart, these are its decoded values and no part of any file.
    Extent bytes;
    /// Null if it cannot be decoded.
    CodecPtr codec;
    /// The file holds plain floats column after column.
    bool transposed = false;
    /// A tensor scale for each expert, or none.
    std::vector<float> scales;
    /// Where `bytes` are made as they are read from floats that lie column after column, those floats.
    Extent columns;

    /// Empty if the file holds it row after row.
    const Extent& byColumns() const { return transposed ? bytes : columns; }
};

/// One logical weight. Its rows are output channels.
struct Tensor {
    /// Unique in the model, and equal to the name unless that is repeated.
    std::string id;
    /// As in the file, with unprintable bytes spelt out.
    std::string name;
    /// The name, or a more telling one from the node that uses it. It is unique too.
    std::string label;
    /// The label without its layer and ".weight".
    std::string shortLabel;
    /// "Layer 3", or empty outside the layers.
    std::string group;
    int layer = -1;
    Role role = Role::Other;

    /// As stored, outermost first.
    std::vector<uint64_t> shape;
    Extents2D extents;
    /// The rows divide evenly among this many experts.
    size_t experts = 1;

    std::string type;
    /// The tier that the source has, if it is one.
    const Tier* tier = nullptr;
    uint64_t bytes = 0;
    Storage storage;
    /// Other places where the source holds the same values, with the same extents. An export leaves them out, and
    /// `bytes` does not count them.
    std::vector<Storage> duplicates;
    /// Which of the model's files describes it.
    size_t file = 0;
    /// Roughly where it lies there, if `storage` is a view and so does not say.
    std::optional<uint64_t> fileOffset;
    /// It belongs to an encoder of pictures or sound, which an export writes as a file of its own.
    bool isInProjector = false;
    /// Why it takes no quantised tier, or empty if it does.
    std::string whyFixed;

    uint64_t weights() const { return extents.weights(); }
    size_t rowsPerExpert() const { return extents.rows / experts; }
    bool isAdjustable() const { return whyFixed.empty(); }
    bool isDecodable() const { return storage.codec && weights() > 0; }
    /// Whether it is worth a row by default. Norms, biases and the integers that hold shapes are not, but weights that
    /// cannot be decoded are, or a file of those would look empty.
    bool isListed() const { return isAdjustable() || (!storage.codec && weights() >= 256); }
    /// No score shows what a projector loses, so only a glob that starts as its names do is taken to mean it.
    bool isWithinReachOf(std::string_view glob) const
    {
        return !isInProjector || (!glob.empty() && !glob.starts_with('*'));
    }
    bool isQuantised() const { return storage.codec && !storage.codec->traits().isFloat; }
};

inline double bitsPerWeight(uint64_t bytes, uint64_t weights)
{
    return weights == 0 ? 0 : 8 * static_cast<double>(bytes) / static_cast<double>(weights);
}

/// The product of the dimensions, or nothing past 2^56, which leaves room to count bytes.
std::optional<uint64_t> checkedProduct(std::span<const uint64_t> shape);

/// Derives ids, short labels, layers and groups from names and labels, and a role where the format set none.
void describeTensors(std::vector<Tensor>& tensors);

/// The tensors' indices as a person expects them, whatever the file's order: embeddings, then layer by layer and
/// role by role, then the rest.
std::vector<size_t> readingOrder(const std::vector<Tensor>& tensors);

} // namespace tierscope
