#include "gguf/ollama/modelfile.h"
#include "gguf/read/load_line.h"
#include "gguf/write/container.h"
#include "gguf/write/gguf_target.h"

#include <fmt/format.h>

#include <set>

namespace tierscope::gguf {
namespace {

constexpr uint32_t kFirstNewType = 42;

/// general.file_type names a preset and has no value for a mix, so a mix is named after its commonest type.
const Tier& commonestTier(const std::vector<Tensor>& tensors, const Plan& plan)
{
    std::map<std::string_view, uint64_t> weights;
    for (size_t index = 0; index < plan.tensors.size(); ++index) {
        if (const Tier* tier = plan.tensors[index].tier ? plan.tensors[index].tier : tensors[index].tier)
            weights[tier->name] += tensors[index].weights();
    }
    return ggufFormat().tierNamed(
        std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; })->first);
}

void describeImportance(Container& container, const Importance& importance)
{
    // The bare name, so that the file does not give away the folders of whoever made it.
    // A calibration goes unnamed, since one from the cache has a name that differs from one machine to the next.
    container.addText("quantize.imatrix.file",
                      importance.rounding() == Rounding::Feedback ? "Tierscope calibration"
                                                                  : importance.file()->location().filename().string());
    if (!importance.dataset().empty())
        container.addText("quantize.imatrix.dataset", importance.dataset());
    container.addInteger("quantize.imatrix.entries_count", static_cast<uint32_t>(importance.entryCount()));
    if (importance.chunks() > 0)
        container.addInteger("quantize.imatrix.chunks_count", importance.chunks());
}

} // namespace

Layout GgufTarget::layout(const Plan& plan, const Preset* preset, const std::filesystem::path& output) const
{
    Container container(m_header.alignment);
    bool encodesAny = false;
    std::set<std::string_view> newTypes;
    for (size_t index = 0; index < tensors().size(); ++index) {
        const Tensor& tensor = tensors()[index];
        const auto& [record, ownScales, scaleNameIsTaken] = m_stored[index];
        const Tier* tier = encodedTier(index, plan);
        if (!tier) {
            container.addTensor(record.name, record.dimensions, record.type, tensor.storage.bytes);
            for (const TensorRecord& scale : ownScales)
                container.addTensor(scale.name, scale.dimensions, scale.type, scale.space);
            continue;
        }
        // Any scale of the source's is multiplied into the values that are encoded.
        encodesAny = true;
        if (tier->typeId >= kFirstNewType)
            newTypes.insert(tier->name);
        const uint64_t size = tier->codec()->rowBytes(tensor.extents.columns)[0] * tensor.extents.rows;
        container.addTensor(record.name, record.dimensions, tier->typeId, EncodedPlane{index, 0, size});
        if (tier->codec()->traits().tensorScale == Codec::TensorScale::Stored)
            container.addTensor(scaleNameOf(record.name), {1}, 0,
                                EncodedPlane{index, EncodedPlane::kTensorScale, sizeof(float)});
    }

    const Importance* importance = encodesAny ? plan.options.importance.get() : nullptr;
    for (const Entry& entry : m_header.entries) {
        const bool outdated =
            (encodesAny && (entry.key == "general.file_type" || entry.key == "general.quantization_version"))
            || (importance && entry.key.starts_with("quantize.imatrix."))
            || ((m_source.files().size() > 1 || plan.splitBytes > 0) && entry.key.starts_with("split."));
        if (!outdated)
            container.copy(entry);
    }
    if (encodesAny) {
        container.addInteger("general.quantization_version", 2);
        container.addInteger("general.file_type",
                             preset ? fileTypeOf(*preset) : commonestTier(tensors(), plan).fileTypeId);
    }
    if (importance)
        describeImportance(container, *importance);
    Layout layout =
        plan.splitBytes > 0 ? container.layOutShards(output, plan.splitBytes) : Layout{{container.layOut(output)}};
    layout.loadLine = loadLineFor(m_header, m_use, layout.files.front().path());
    for (const std::string_view name : newTypes)
        layout.notes.push_back(
            fmt::format("{} is a new type: llama.cpp 1.0.0 loads it, and build 9222 does not.", name));
    if (m_modelfile)
        addModelfile(*m_modelfile, m_attachments, layout);
    return layout;
}

} // namespace tierscope::gguf
