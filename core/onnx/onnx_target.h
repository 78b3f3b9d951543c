#pragma once

#include "model/target.h"
#include "onnx/onnx_source.h"

namespace tierscope::onnx {

/// Writes a source's own graphs again, with other tensors and the nodes that decode them.
class OnnxTarget final : public Target {
public:
    explicit OnnxTarget(const OnnxSource& source);

    Offer offer(size_t index, const Tier& tier, const PlanOptions& options) const override;
    const Tier* encodedTier(size_t index, const Plan& plan) const override;
    std::vector<PresetChoice> choose(const Preset& preset, const PlanOptions& options) const override;
    std::filesystem::path outputFile(const std::filesystem::path& output, const Preset* preset,
                                     double bitsPerWeight) const override;
    Layout layout(const Plan& plan, const Preset* preset, const std::filesystem::path& output) const override;
    std::vector<MemoryPart> memoryParts(const Plan& plan, const Placement& placement) const override;

private:
    const GraphFile& graphOf(size_t tensor) const { return m_source.graphOf(tensor); }
    Offer asInSource(size_t index) const;
    /// Whether fp16 compute would store it as fp16, if its values allowed that.
    bool wouldBeHalved(size_t index) const;
    /// What a tier saves once the nodes that decode it are paid for.
    int64_t savingOf(size_t index, const Tier& tier, const PlanOptions& options) const;
    void avoidCostlyTable(std::vector<PresetChoice>& choices, const PlanOptions& options) const;
    std::vector<std::string> notesOn(const Tiers& encoded, const PlanOptions& options) const;
    PresetChoice chooseFor(size_t index, const Tier& wanted, const PlanOptions& options) const;

    const OnnxSource& m_source;
    const Tier& m_q8 = onnxFormat().tierNamed("q8");
    const Tier& m_fp32 = onnxFormat().tierNamed("fp32");
    const Tier& m_fp16 = onnxFormat().tierNamed("fp16");
    /// Each codec as a graph of 16-bit floats sees it.
    std::map<std::pair<const Codec*, int>, CodecPtr> m_narrowed;
};

} // namespace tierscope::onnx
