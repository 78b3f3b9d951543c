#include "planning/preview.h"

#include "base/text.h"

#include <fmt/format.h>

namespace tierscope {

std::vector<FileSize> Preview::downloadedFiles() const
{
    std::vector<FileSize> all = files;
    all.insert(all.end(), companions.begin(), companions.end());
    return all;
}

Preview previewOf(const Model& model, const Plan& plan, const std::filesystem::path& output)
{
    Preview preview;
    std::map<std::string_view, TierShare> shares;
    uint64_t payload = 0;
    bool encodesAny = false;
    std::map<std::string_view, size_t> drastic;
    for (size_t index = 0; index < plan.tensors.size(); ++index) {
        const bool isInProjector = model.tensors()[index].isInProjector;
        if (isInProjector && !plan.options.keepsProjector)
            continue;
        const Outcome outcome = outcomeOf(model, index, plan);
        TierShare& share =
            shares.try_emplace(outcome.name, TierShare{outcome.tier, std::string(outcome.name)}).first->second;
        ++share.tensors;
        share.bytes += outcome.bytes;
        payload += isInProjector ? 0 : outcome.bytes;
        if (const Tier* encoded = model.target().encodedTier(index, plan)) {
            encodesAny = true;
            if (encoded->kind == Tier::Kind::Drastic)
                ++drastic[encoded->name];
        }
    }
    for (auto& [name, share] : shares)
        preview.shares.push_back(std::move(share));
    std::ranges::stable_sort(preview.shares, std::greater(), &TierShare::bytes);
    preview.bitsPerWeight = bitsPerWeight(payload, model.source().mainWeights());
    preview.preset = matchingPreset(model, plan);

    const bool asksForOriginal = preview.preset && preview.preset->isOriginal && preview.preset->name == plan.preset;
    if (!encodesAny && plan.splitBytes == 0 && model.source().isLoadable() && (output.empty() || asksForOriginal)) {
        for (const InputFilePtr& file : model.source().files())
            preview.files.push_back({file->location(), file->size()});
    } else {
        preview.layout = model.target().layout(
            plan, preview.preset, model.target().outputFile(output, preview.preset, preview.bitsPerWeight));
        for (const FileLayout& file : preview.layout.files)
            preview.files.push_back({file.path(), file.size()});
    }
    for (const FileSize& file : preview.files)
        preview.bytes += file.bytes;
    for (const FileLayout& file : preview.layout.companions)
        preview.companions.push_back({file.path(), file.size()});
    if (preview.companions.empty()) {
        for (const InputFilePtr& file : model.source().companions())
            preview.companions.push_back({file->location(), file->size()});
    }
    preview.download = preview.bytes;
    for (const FileSize& file : preview.companions)
        preview.download += file.bytes;
    for (const auto& [name, count] : drastic)
        preview.notes.push_back(
            fmt::format("{} ruins a model that was not trained for it, and the plan uses it for {}.", name,
                        countOf(count, "tensor")));
    std::ranges::copy(preview.layout.notes, std::back_inserter(preview.notes));
    preview.loadLine = preview.namesSource() ? model.source().loadLine() : preview.layout.loadLine;
    if (plan.placement)
        preview.loadLine += model.target().flagsFor(*plan.placement);
    preview.runtime = preview.namesSource() ? model.source().runtime() : preview.layout.runtime;
    return preview;
}

SizeBasis sizeBasisOf(const Model& model, const Plan& plan)
{
    const Source& source = model.source();
    SizeBasis basis{source.mainWeights(), totalSize(source.files()) + totalSize(source.companions())};
    for (size_t index = 0; index < plan.tensors.size(); ++index)
        basis.besides += model.tensors()[index].isInProjector ? outcomeOf(model, index, plan).bytes : 0;
    return basis;
}

Plan withoutProjector(Plan plan)
{
    plan.options.keepsProjector = false;
    return plan;
}

std::filesystem::path asOutput(const std::filesystem::path& path)
{
    std::error_code ignored;
    return std::filesystem::is_directory(path, ignored) ? path / "" : path;
}

} // namespace tierscope
