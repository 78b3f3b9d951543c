#pragma once

#include "model/plan.h"
#include "model/source.h"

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
    /// Integer kernels multiply it, which is faster than any float tier.
    bool isInteger = false;
    /// The mean square of the noise that the device adds by rounding the tensor's inputs, where a calibration tells.
    double inputNoise = 0;

    bool isAvailable() const { return unavailable.empty(); }
};

struct Preset {
    std::string_view name;
    std::string_view sentence;
    Compute compute = Compute::Fp32;
    /// Asks for the model in full precision, so a source that already is needs no copy.
    bool isOriginal = false;
    /// The tier of most weights, or null where it quantises none.
    const Tier* base = nullptr;
};

/// A preset's tier for one tensor. Where it is not the wanted one, `why` gives the reason.
struct PresetChoice {
    const Tier* wanted = nullptr;
    const Tier* tier = nullptr;
    std::string why;
};

/// What runs a format's models.
enum class RuntimeKind : uint8_t { LlamaCpp, OnnxRuntime };

struct MemoryPart {
    std::string name;
    uint64_t bytes = 0;
    Side side = Side::Host;
};

/// What one source can be written as, by the rules of one format. It never changes, and any thread may use it.
class Target {
public:
    struct Traits {
        const Format& format;
        RuntimeKind runtime;
        /// Those that it heeds.
        Options options;
        std::span<const Preset> presets;
        std::string_view defaultPreset;
        /// A file pads each tensor to a multiple of this.
        uint64_t alignment = 1;
        /// Whether its runtime heeds a Placement. If not, all its memory is the host's.
        bool takesPlacement = false;
        /// Whether Offer::expandsAtLoad can be true.
        bool mayExpandAtLoad = false;
        /// Whether llama-quantize can make its files.
        bool takesRecipes = false;
        /// Whether the priors' factors for error feedback were measured on it.
        bool hasFeedbackPriors = false;
        /// Whether two mixes get different names by default, and so can share a folder.
        bool namesMixesApart = false;
        /// The presets whose sizes a ladder has by default.
        std::vector<std::string> ladderPresets;
    };

    virtual ~Target() = default;

    const Traits& traits() const { return m_traits; }
    const Format& format() const { return m_traits.format; }
    bool heeds(const Option& option) const { return std::ranges::count(m_traits.options, &option) > 0; }
    std::span<const Preset> presets() const { return m_traits.presets; }

    virtual Offer offer(size_t tensor, const Tier& tier, const PlanOptions& options) const = 0;
    /// The tier that the plan encodes the tensor to, or null if its bytes are copied.
    virtual const Tier* encodedTier(size_t tensor, const Plan& plan) const;

    /// A choice for each tensor.
    virtual std::vector<PresetChoice> choose(const Preset& preset, const PlanOptions& options) const = 0;

    /// The path of the file to load. Without an output, or with one that ends in a slash, it has the ecosystem's name
    /// for the preset or, given none, for a hand-picked mix, beside the source or in that folder.
    virtual std::filesystem::path outputFile(const std::filesystem::path& output, const Preset* preset,
                                             double bitsPerWeight) const = 0;
    /// `preset` is the one that the plan equals, if any.
    virtual Layout layout(const Plan& plan, const Preset* preset, const std::filesystem::path& output) const = 0;
    /// What the runtime holds once it has loaded the plan's model.
    virtual std::vector<MemoryPart> memoryParts(const Plan& plan, const Placement& placement) const = 0;
    /// The side that a memory budget bounds.
    Side scarceSide() const { return m_traits.takesPlacement ? Side::Device : Side::Host; }
    virtual bool isOnScarceSide(size_t /*tensor*/, const Placement& /*placement*/) const { return true; }
    /// What a load line needs at its end.
    virtual std::string flagsFor(const Placement& /*placement*/) const { return {}; }
    /// Why the runtime would refuse it, as a clause, or nothing.
    virtual std::string whyUnplaceable(const Placement& /*placement*/) const { return {}; }

protected:
    Target(const Source& source, Traits traits);

    const std::vector<Tensor>& tensors() const { return m_tensors; }

private:
    const std::vector<Tensor>& m_tensors;
    Traits m_traits;
};

} // namespace tierscope
