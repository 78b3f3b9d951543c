#include "gguf/gguf_model.h"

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

GgufModel::GgufModel(Contents contents, Header header, std::vector<Source> sources)
    : Model(std::move(contents))
    , m_header(std::move(header))
    , m_architecture(m_header.text("general.architecture"))
    , m_sources(std::move(sources))
{
}

std::string GgufModel::whyUnavailable(size_t index, const Tier& tier, const PlanOptions& options) const
{
    const Tensor& tensor = tensors()[index];
    const Codec::Traits& traits = tier.gguf->traits();
    if (!tensor.isAdjustable())
        return tensor.isDecodable() && tier.ggmlType == 0 ? "" : tensor.whyFixed;
    if (tensor.extents.columns % traits.columnMultiple != 0)
        return fmt::format("its rows of {} do not divide into blocks of {}", tensor.extents.columns,
                           traits.columnMultiple);
    if (const std::string missing = tier.gguf->whyMissing(); !missing.empty())
        return "it " + missing;
    if (traits.needsImportance && options.importanceRow(index, 0).empty())
        return options.importance ? "it needs an entry in the importance matrix" : "it needs an importance matrix";
    if (traits.tensorScale == Codec::TensorScale::Stored) {
        if (!scaleIsApplied(m_architecture, tensor))
            return "llama.cpp is known to apply its second scale only to the attention and MLP matrices of the llama "
                   "architecture";
        if (m_sources[index].scaleNameIsTaken)
            return "the model already has a .scale tensor for it";
    }
    return {};
}

Offer GgufModel::offer(size_t index, const Tier& tier, const PlanOptions& options) const
{
    const Tensor& tensor = tensors()[index];
    if (&tier == tensor.tier)
        return {.bytes = tensor.bytes, .copies = true};
    Offer offer{whyUnavailable(index, tier, options)};
    if (offer.isAvailable()) {
        offer.codec = tier.gguf;
        offer.bytes = offer.codec->payloadBytes(tensor.extents);
    } else if (tensor.isDecodable()) {
        // A tier of both families has a codec for any row length, so its error can still be shown.
        offer.codec = tier.codec(TierFamily::Onnx);
    }
    return offer;
}

std::vector<std::string> GgufModel::metadataItems(size_t entry) const
{
    constexpr uint64_t mostItems = 1'000'000;
    std::vector<std::string> texts;
    if (m_header.entries[entry].items > 0) {
        for (const Entry& item : readItems(m_header, m_header.entries[entry], mostItems))
            texts.push_back(printable(item.text));
    }
    return texts;
}

std::filesystem::path GgufModel::outputFile(const std::filesystem::path& output, const Preset* preset,
                                            double bitsPerWeight) const
{
    if (output.has_filename())
        return output;
    static const std::regex oldTag(
        R"(([-._](b?fp?(16|32)|[it]?q\d(_[a-z0-9]{1,3}){1,2}|(mx|nv)fp4|\d+\.\dbpw))?(-\d{5}-of-\d{5})?$)",
        std::regex::icase);
    const std::string stem = mainFile().stem().string();
    const std::string name = std::regex_replace(stem, oldTag, "");
    const std::string tag = preset ? std::string(preset->name) : fmt::format("{:.1f}bpw", bitsPerWeight);
    return (output.empty() ? mainFile().parent_path() : output)
        / fmt::format("{}-{}.gguf", name.empty() ? stem : name, tag);
}

std::string GgufModel::loadLineFor(const std::filesystem::path& file) const
{
    const std::string model = shellQuoted(file.string());
    if (m_header.find(m_architecture + ".pooling_type"))
        return fmt::format("llama-embedding -m {} -p 'Some text'", model);
    if (m_header.find("tokenizer.chat_template"))
        return fmt::format("llama-cli -m {}", model);
    return fmt::format("llama-completion -m {} -p 'Once upon a time' -n 64", model);
}

} // namespace tierscope::gguf
