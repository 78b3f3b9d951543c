#include "gguf/write/gguf_target.h"

#include "base/text.h"

#include <fmt/format.h>

#include <regex>

namespace tierscope::gguf {
namespace {

/// Whether llama.cpp multiplies this weight by its ".scale" tensor. The conformance tests run every case.
bool scaleIsApplied(std::string_view architecture, const Tensor& tensor)
{
    static constexpr std::array roles{"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"};
    return architecture == "llama" && tensor.shape.size() == 2 && tensor.name.starts_with("blk.")
        && tensor.name.ends_with(".weight") && std::ranges::count(roles, tensor.shortLabel) > 0;
}

} // namespace

std::string withoutTypeTag(const std::string& stem)
{
    static const std::regex tag(
        R"(([-._](b?fp?(16|32)|[it]?q\d(_[a-z0-9]{1,3}){1,2}|(mx|nv)fp4|\d+\.\dbpw))?(-\d{5}-of-\d{5})?$)",
        std::regex::icase);
    const std::string name = std::regex_replace(stem, tag, "");
    return name.empty() ? stem : name;
}

GgufTarget::GgufTarget(const Source& source, const Description& description)
    : Target(source,
             {.format = ggufFormat(),
              .runtime = RuntimeKind::LlamaCpp,
              .options = description.projector || !description.whyNoProjector.empty()
                  ? Options{&deviceOption(), &projectorOption()}
                  : Options{&deviceOption()},
              .presets = ggufPresets(),
              .defaultPreset = "Q4_K_M",
              .alignment = description.header.alignment,
              .takesPlacement = true,
              .takesRecipes = true,
              .hasFeedbackPriors = true,
              .namesMixesApart = true,
              .ladderPresets = {"Q2_K", "Q3_K_M", "IQ4_XS", "Q4_K_M", "Q5_K_M", "Q6_K"}})
    , m_source(source)
    , m_description(description)
{
}

std::string GgufTarget::whyUnavailable(size_t index, const Tier& tier) const
{
    const Tensor& tensor = tensors()[index];
    const Codec::Traits& traits = tier.codec()->traits();
    if (!tensor.isAdjustable())
        return tensor.isDecodable() && tier.typeId == 0 ? "" : tensor.whyFixed;
    if (tensor.extents.columns % traits.columnMultiple != 0)
        return fmt::format("its rows of {} do not divide into blocks of {}", tensor.extents.columns,
                           traits.columnMultiple);
    if (traits.tensorScale == Codec::TensorScale::Stored) {
        if (!scaleIsApplied(m_keys.architecture(), tensor))
            return "llama.cpp is known to apply its second scale only to the attention and MLP matrices of the llama "
                   "architecture";
        if (m_description.tensors[index].scaleNameIsTaken)
            return "the model already has a .scale tensor for it";
    }
    return {};
}

const Tier* GgufTarget::encodedTier(size_t index, const Plan& plan) const
{
    return tensors()[index].isInProjector && !plan.options.keepsProjector ? nullptr : Target::encodedTier(index, plan);
}

Offer GgufTarget::offer(size_t index, const Tier& tier, const PlanOptions& options) const
{
    const Tensor& tensor = tensors()[index];
    if (&tier == tensor.tier)
        return {.bytes = tensor.bytes, .copies = true};
    Offer offer{whyUnavailable(index, tier)};
    if (offer.isAvailable()) {
        offer.codec = tier.codec();
        offer.bytes = offer.codec->payloadBytes(tensor.extents);
        // llama.cpp rounds the inputs to 8 bits: on a CPU with a scale for each of the tier's blocks of 256, and
        // otherwise with one for each 32. So do CUDA and Vulkan, for every tier.
        const Codec::Traits& traits = offer.codec->traits();
        if (options.importance && !traits.isFloat)
            offer.inputNoise = options.importance->roundingNoise(
                index, traits.columnMultiple == kInputBlocks.back() && !options.isForGpu());
    } else if (tensor.isDecodable()) {
        offer.codec = tier.anyRowCodec;
    }
    return offer;
}

std::filesystem::path GgufTarget::outputFile(const std::filesystem::path& output, const Preset* preset,
                                             double bitsPerWeight) const
{
    if (output.has_filename())
        return output;

    const std::string tag = preset ? std::string(preset->name) : fmt::format("{:.1f}bpw", bitsPerWeight);
    return (output.empty() ? m_source.defaultOutputPath().parent_path() : output)
        / fmt::format("{}-{}.gguf", withoutTypeTag(m_source.defaultOutputPath().stem().string()), tag);
}

} // namespace tierscope::gguf
