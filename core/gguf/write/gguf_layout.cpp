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
const Tier& commonestTier(const std::vector<Tensor>& tensors, const Plan& plan, bool ofProjector)
{
    std::map<std::string_view, uint64_t> weights;
    for (size_t index = 0; index < plan.tensors.size(); ++index) {
        if (const Tier* tier = plan.tensors[index].tier ? plan.tensors[index].tier : tensors[index].tier;
            tier && tensors[index].isInProjector == ofProjector)
            weights[tier->name] += !ofProjector || tensors[index].isAdjustable() ? tensors[index].weights() : 0;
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

Container GgufTarget::containerOf(const Plan& plan, const Preset* preset, bool isProjector) const
{
    const Header& header = isProjector && m_description.projector ? *m_description.projector : m_description.header;
    Container container(header.alignment);
    bool encodesAny = false;
    for (size_t index = 0; index < tensors().size(); ++index) {
        const Tensor& tensor = tensors()[index];
        if (tensor.isInProjector != isProjector)
            continue;
        const auto& [record, ownScales, scaleNameIsTaken] = m_description.tensors[index];
        const Tier* tier = encodedTier(index, plan);
        if (!tier) {
            container.addTensor(record.name, record.dimensions, record.type, tensor.storage.bytes);
            for (const TensorRecord& scale : ownScales)
                container.addTensor(scale.name, scale.dimensions, scale.type, scale.space);
            continue;
        }
        // Any scale of the source's is multiplied into the values that are encoded.
        encodesAny = true;

        const uint64_t size = tier->codec()->rowBytes(tensor.extents.columns)[0] * tensor.extents.rows;
        container.addTensor(record.name, record.dimensions, tier->typeId, EncodedPlane{index, 0, size});
        if (tier->codec()->traits().tensorScale == Codec::TensorScale::Stored)
            container.addTensor(scaleNameOf(record.name), {1}, 0,
                                EncodedPlane{index, EncodedPlane::kTensorScale, sizeof(float)});
    }

    const Importance* importance = encodesAny && !isProjector ? plan.options.importance.get() : nullptr;
    for (const Entry& entry : header.entries) {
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
                             preset ? fileTypeOf(*preset) : commonestTier(tensors(), plan, isProjector).fileTypeId);
    }
    if (importance)
        describeImportance(container, *importance);
    return container;
}

Layout GgufTarget::layout(const Plan& plan, const Preset* preset, const std::filesystem::path& output) const
{
    std::set<std::string_view> newTypes;
    bool encodesProjector = false;
    for (size_t index = 0; index < tensors().size(); ++index) {
        const Tier* tier = encodedTier(index, plan);
        encodesProjector |= tier && tensors()[index].isInProjector;
        if (tier && tier->typeId >= kFirstNewType)
            newTypes.insert(tier->name);
    }
    const Container container = containerOf(plan, preset, false);
    Layout layout =
        plan.splitBytes > 0 ? container.layOutShards(output, plan.splitBytes) : Layout{{container.layOut(output)}};
    std::filesystem::path projector;
    if (m_description.projector && plan.options.keepsProjector) {
        // All the mixes that leave it alone share one.
        const std::string stem = (output.extension() == ".gguf" ? output.stem() : output.filename()).string();
        projector = output.parent_path()
            / (encodesProjector
                   ? fmt::format("mmproj-{}.gguf", stem)
                   : fmt::format("mmproj-{}-{}.gguf", withoutTypeTag(stem), commonestTier(tensors(), plan, true).name));
        layout.companions.push_back(containerOf(plan, nullptr, true).layOut(projector));
    } else if (!m_description.whyNoProjector.empty() && plan.options.keepsProjector) {
        layout.refusal =
            layout.notes.emplace_back("The projector cannot be converted. " + m_description.whyNoProjector);
    }
    layout.loadLine = loadLineFor(m_description.header, m_description.use, layout.files.front().path(), projector);
    for (const std::string_view name : newTypes)
        layout.notes.push_back(
            fmt::format("{} is a new type: llama.cpp 1.0.0 loads it, and build 9222 does not.", name));
    if (m_description.modelfile)
        addModelfile(*m_description.modelfile, m_description.attachments, layout);
    return layout;
}

} // namespace tierscope::gguf
