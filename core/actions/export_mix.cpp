#include "actions/export_mix.h"

#include "runtimes/llama/llama_programs.h"

namespace tierscope {

PreparedExport prepareExport(ModelPtr model, Plan plan, const std::filesystem::path& output)
{
    const std::filesystem::path place = asOutput(output);
    Preview preview = previewOf(*model, plan, place);
    if (!place.has_filename() && preview.layout.folder.empty())
        preview.layout.folder = place.parent_path();
    std::vector<std::filesystem::path> inTheWay = filesInTheWay(*model, plan, preview);
    std::string loadLine = withProgramLocated(preview.loadLine);
    return {std::move(model), std::move(plan), std::move(preview), std::move(inTheWay), std::move(loadLine)};
}

std::vector<std::string> exportMix(const PreparedExport& prepared, bool replaceExisting, const Task& task,
                                   const BeforeCommit& beforeCommit)
{
    if (prepared.preview.namesSource())
        return {};
    return exportModel(*prepared.model, prepared.plan, prepared.preview, replaceExisting, task, beforeCommit);
}

} // namespace tierscope
