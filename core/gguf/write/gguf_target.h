#pragma once

#include "gguf/presets/preset_rules.h"
#include "gguf/read/gguf_source.h"
#include "gguf/write/working_buffers.h"

namespace tierscope::gguf {

class GgufTarget final : public Target {
public:
    GgufTarget(const Source& source, const Description& description);

    Offer offer(size_t index, const Tier& tier, const PlanOptions& options) const override;
    std::filesystem::path outputFile(const std::filesystem::path& output, const Preset* preset,
                                     double bitsPerWeight) const override;

    /// With any unprintable bytes as they are.
    const std::string& rawName(size_t index) const { return m_stored[index].record.name; }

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

    const Source& m_source;
    const Header& m_header;
    const std::vector<StoredTensor>& m_stored;
    Use m_use;
    const std::optional<std::string>& m_modelfile;
    const Attachments& m_attachments;
    ModelKeys m_keys{m_header};
    ContextCache m_cache = contextCacheOf(m_keys, m_use);
    WorkingBuffers m_buffers{m_source, m_keys, m_cache, m_use};
    PresetInputs m_presetInputs = readPresetInputs();
};

} // namespace tierscope::gguf
