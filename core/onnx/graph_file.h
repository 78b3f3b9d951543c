#pragma once

#include "model/taps.h"
#include "onnx/packed/packed_weights.h"
#include "onnx/rewrite/encodings.h"
#include "onnx/rewrite/seen_values.h"

namespace tierscope::onnx {

/// One .onnx file with its external data, as logical weights: copies of a matrix are one tensor, and so are the codes,
/// scales and zero points of a quantised one.
class GraphFile {
public:
    /// Appends its tensors to those of the model.
    GraphFile(const InputFilePtr& file, std::vector<Tensor>& tensors);

    /// The graph comes first.
    const std::vector<InputFilePtr>& files() const { return m_files; }
    const std::filesystem::path& path() const { return m_files.front()->location(); }
    const Skeleton& skeleton() const { return m_skeleton; }
    const std::vector<std::string>& notes() const { return m_notes; }
    size_t firstTensor() const { return m_firstTensor; }
    size_t tensorCount() const { return m_weights.size(); }

    // These take a tensor's index in the whole model.
    const Weight& weight(size_t tensor) const { return m_weights[tensor - m_firstTensor]; }
    /// Null for a tensor that the graph uses as it is stored.
    const PackedWeight* packed(size_t tensor) const { return m_origins[tensor - m_firstTensor].packed; }
    const Tier* nearestTier(size_t tensor) const { return m_origins[tensor - m_firstTensor].nearestTier; }
    SeenValues seenUnder(const PlanOptions& options) const { return {options, options.hasRanges() ? keyPrefix() : ""}; }
    Encoding encodingOf(size_t tensor, const Tier& tier, const PlanOptions& options) const;
    /// Whether its layers could have 8-bit activations under these options, and do not since those would suffer.
    bool isSparedRounding(size_t tensor, const PlanOptions& options) const;
    /// The values that only the calibration shows to be too large for fp16, in order.
    std::vector<std::string> seenBeyondHalf(const PlanOptions& options) const;

    /// The graph with each of its tensors at the tier given, or as it is where that is null.
    Skeleton rewritten(const std::vector<Tensor>& tensors, const Tiers& tiers, const PlanOptions& options) const;
    TappedModel tapped(const std::vector<Tensor>& tensors, const std::filesystem::path& path) const;

private:
    struct Origin {
        const PackedWeight* packed = nullptr;
        const Tier* nearestTier = nullptr;
    };

    std::string keyPrefix() const;

    /// The encoding of q8 that reaches an integer kernel, if there is one.
    std::optional<Encoding> integerEncodingOf(size_t tensor, const PlanOptions& options) const;
    /// `plain` is given the graph with every packed weight unpacked, if there are any.
    FoundWeights findLogicalWeights(Skeleton& plain);

    Skeleton m_skeleton;
    std::vector<InputFilePtr> m_files;
    size_t m_firstTensor;
    std::vector<PackedWeight> m_packed;
    std::vector<Weight> m_weights;
    std::vector<Origin> m_origins;
    std::vector<std::string> m_notes;
    /// The values that fp16 compute must leave in fp32.
    NameSet m_beyondHalf;
    bool m_quantisesActivations = false;
    bool m_isConvolutional = false;
    bool m_hasCache = false;
    uint64_t m_productWeights = 0;
};

} // namespace tierscope::onnx
