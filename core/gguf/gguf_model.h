#pragma once

#include "gguf/header.h"
#include "gguf/preset_rules.h"

namespace tierscope::gguf {

/// What writing a tensor back needs, beside its Tensor.
struct Source {
    TensorRecord record;
    /// The "<stem>.scale" that is part of an NVFP4 tensor.
    std::optional<TensorRecord> ownScale;
    /// A "<stem>.scale" exists, but is a tensor in its own right.
    bool scaleNameIsTaken = false;
};

class GgufModel final : public Model {
public:
    GgufModel(Contents contents, Header header, std::vector<Source> sources);

    TierFamily family() const override { return TierFamily::Gguf; }
    bool hasGraphOptions() const override { return false; }
    Offer offer(size_t index, const Tier& tier, const PlanOptions& options) const override;
    std::filesystem::path outputFile(const std::filesystem::path& output, const Preset* preset,
                                     double bitsPerWeight) const override;
    std::string loadLine() const override { return loadLineFor(mainFile()); }

    std::vector<std::string> metadataItems(size_t entry) const override;

    /// With any unprintable bytes as they are.
    const std::string& rawName(size_t index) const { return m_sources[index].record.name; }
    uint64_t alignment() const override { return m_header.alignment; }

    // memory.cpp
    std::vector<MemoryPart> memoryParts(const Plan& plan, uint64_t contextTokens) const override;

    // presets.cpp
    std::span<const Preset> presets() const override;
    std::string_view defaultPreset() const override { return "Q4_K_M"; }
    std::vector<PresetChoice> choose(const Preset& preset, const PlanOptions& options) const override;

    // gguf_layout.cpp
    Layout layout(const Plan& plan, const Preset* preset, const std::filesystem::path& output) const override;

private:
    std::string loadLineFor(const std::filesystem::path& file) const;
    std::string whyUnavailable(size_t index, const Tier& tier, const PlanOptions& options) const;
    std::vector<uint64_t> readKeyHeads() const;
    uint64_t cacheBytesPerToken() const;
    PresetInputs readPresetInputs() const;

    /// The first shard's.
    Header m_header;
    std::string m_architecture;
    std::vector<Source> m_sources;
    std::vector<uint64_t> m_keyHeadsByLayer = readKeyHeads();
    PresetInputs m_presetInputs = readPresetInputs();
};

/// "blk.0.ffn_up.scale" for "blk.0.ffn_up.weight".
std::string scaleNameOf(std::string_view weightName);

/// Opens a GGUF file or, given any shard, its split set. `path` is what the user named.
ModelPtr open(const InputFilePtr& file, const std::filesystem::path& path);

} // namespace tierscope::gguf
