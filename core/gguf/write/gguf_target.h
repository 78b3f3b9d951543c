#pragma once

#include "gguf/presets/preset_rules.h"
#include "gguf/read/gguf_source.h"
#include "gguf/write/container.h"
#include "gguf/write/working_buffers.h"

namespace tierscope::gguf {

/// "Llama-8B" for "Llama-8B-Q4_K_M".
std::string withoutTypeTag(const std::string& stem);

class GgufTarget final : public Target {
public:
    GgufTarget(const Source& source, const Description& description);

    Offer offer(size_t index, const Tier& tier, const PlanOptions& options) const override;
    const Tier* encodedTier(size_t index, const Plan& plan) const override;
    std::filesystem::path outputFile(const std::filesystem::path& output, const Preset* preset,
                                     double bitsPerWeight) const override;

    /// With any unprintable bytes as they are.
    const std::string& rawName(size_t index) const { return m_description.tensors[index].record.name; }

    // memory.cpp
    std::vector<MemoryPart> memoryParts(const Plan& plan, const Placement& placement) const override;
    bool isOnScarceSide(size_t index, const Placement& placement) const override;
    std::string flagsFor(const Placement& placement) const override;
    std::string whyUnplaceable(const Placement& placement) const override;

    // presets.cpp
    std::vector<PresetChoice> choose(const Preset& preset, const PlanOptions& options) const override;

    // gguf_layout.cpp
    Layout layout(const Plan& plan, const Preset* preset, const std::filesystem::path& output) const override;

private:
    std::string whyUnavailable(size_t index, const Tier& tier) const;
    PresetChoice chooseFor(const Slot& slot, const Tier& wanted, const PlanOptions& options) const;
    PresetInputs readPresetInputs() const;
    /// Of the model's own file, or of its projector.
    Container containerOf(const Plan& plan, const Preset* preset, bool isProjector) const;

    const Source& m_source;
    const Description& m_description;
    ModelKeys m_keys{m_description.header};
    ContextCache m_cache = contextCacheOf(m_keys, m_description.use);
    WorkingBuffers m_buffers{m_source, m_keys, m_cache, m_description.use};
    PresetInputs m_presetInputs = readPresetInputs();
};

} // namespace tierscope::gguf
