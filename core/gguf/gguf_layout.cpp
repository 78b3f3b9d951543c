#include "gguf/container.h"
#include "gguf/gguf_model.h"

namespace tierscope::gguf {
namespace {

/// general.file_type names a preset and has no value for a mix, so a mix is named after its commonest type.
uint32_t fileTypeOf(std::string_view name)
{
    static const std::map<std::string_view, uint32_t> numbers{
        {"F32", 0},      {"F16", 1},      {"Q4_0", 2},    {"Q4_1", 3},     {"Q8_0", 7},    {"Q5_0", 8},
        {"Q5_1", 9},     {"Q2_K", 10},    {"Q3_K", 12},   {"Q4_K", 15},    {"Q4_K_M", 15}, {"Q5_K", 17},
        {"Q6_K", 18},    {"IQ2_XXS", 19}, {"IQ2_XS", 20}, {"IQ3_XXS", 23}, {"IQ1_S", 24},  {"IQ4_NL", 25},
        {"IQ3_S", 26},   {"IQ2_S", 28},   {"IQ4_XS", 30}, {"IQ1_M", 31},   {"BF16", 32},   {"TQ1_0", 36},
        {"ternary", 36}, {"TQ2_0", 37},   {"MXFP4", 38},  {"nvfp4", 39},   {"Q1_0", 40}};
    return numbers.at(name);
}

std::string_view commonestTier(const Model& model, const Plan& plan)
{
    std::map<std::string_view, uint64_t> weights;
    for (size_t index = 0; index < plan.tensors.size(); ++index) {
        const Tensor& tensor = model.tensors()[index];
        if (const Tier* tier = plan.tensors[index].tier ? plan.tensors[index].tier : tensor.tier)
            weights[tier->name] += tensor.weights();
    }
    return std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; })->first;
}

void describeImportance(Container& container, const Importance& importance)
{
    // The bare name, so that the file does not give away the folders of whoever made it.
    container.addText("quantize.imatrix.file", importance.file()->path().filename().string());
    if (!importance.dataset().empty())
        container.addText("quantize.imatrix.dataset", importance.dataset());
    container.addInteger("quantize.imatrix.entries_count", static_cast<uint32_t>(importance.entryCount()));
    if (importance.chunks() > 0)
        container.addInteger("quantize.imatrix.chunks_count", importance.chunks());
}

} // namespace

Layout GgufModel::layout(const Plan& plan, const Preset* preset, const std::filesystem::path& output) const
{
    Container container(m_header.alignment);
    bool encodesAny = false;
    for (size_t index = 0; index < tensors().size(); ++index) {
        const Tensor& tensor = tensors()[index];
        const auto& [record, ownScale, scaleNameIsTaken] = m_sources[index];
        const Tier* tier = encodedTier(index, plan);
        if (!tier) {
            container.addTensor(record.name, record.dimensions, record.type, tensor.storage.bytes);
            if (ownScale)
                container.addTensor(ownScale->name, ownScale->dimensions, ownScale->type, ownScale->space);
            continue;
        }
        // Any scale of the source's is multiplied into the values that are encoded.
        encodesAny = true;
        const uint64_t size = tier->gguf->rowBytes(tensor.extents.columns)[0] * tensor.extents.rows;
        container.addTensor(record.name, record.dimensions, static_cast<uint32_t>(tier->ggmlType),
                            EncodedPlane{index, 0, size});
        if (tier->gguf->traits().tensorScale == Codec::TensorScale::Stored)
            container.addTensor(scaleNameOf(record.name), {1}, 0,
                                EncodedPlane{index, EncodedPlane::kTensorScale, sizeof(float)});
    }

    const Importance* importance = encodesAny ? plan.options.importance.get() : nullptr;
    for (const Entry& entry : m_header.entries) {
        const bool outdated =
            (encodesAny && (entry.key == "general.file_type" || entry.key == "general.quantization_version"))
            || (importance && entry.key.starts_with("quantize.imatrix."))
            || (files().size() > 1 && entry.key.starts_with("split."));
        if (!outdated)
            container.copy(entry);
    }
    if (encodesAny) {
        container.addInteger("general.quantization_version", 2);
        container.addInteger("general.file_type", fileTypeOf(preset ? preset->name : commonestTier(*this, plan)));
    }
    if (importance)
        describeImportance(container, *importance);
    return {{container.layOut(output)}};
}

} // namespace tierscope::gguf
