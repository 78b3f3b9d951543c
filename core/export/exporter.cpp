#include "export/exporter.h"

#include "base/stop_scope.h"
#include "base/text.h"
#include "export/file_filler.h"
#include "export/finished_shards.h"
#include "planning/plan_file.h"
#include "platform/local_file.h"

#include <fmt/format.h>

#include <utility>

namespace tierscope {
namespace {

/// Whether the file exists with the very bytes that a layout of literals and copies gives it.
bool isThereAlready(const FileLayout& layout)
{
    if (std::error_code missing; std::filesystem::file_size(layout.path(), missing) != layout.size() || missing)
        return false;
    const auto file = std::make_shared<LocalFile>(layout.path());
    uint64_t offset = 0;
    return std::ranges::all_of(layout.segments(), [&](const Segment& segment) {
        const std::string present =
            Extent{file, std::exchange(offset, offset + sizeOf(segment)), sizeOf(segment)}.readAll();
        const auto* extent = std::get_if<Extent>(&segment);
        return present == (extent ? extent->readAll() : std::get<std::string>(segment));
    });
}

std::vector<const FileLayout*> filesToWrite(const Layout& layout)
{
    std::vector<const FileLayout*> files;
    files.reserve(layout.files.size() + layout.companions.size());
    for (const FileLayout& file : layout.files)
        files.push_back(&file);
    for (const FileLayout& file : layout.companions) {
        if (!isThereAlready(file))
            files.push_back(&file);
    }
    return files;
}

/// Creates a folder and those above it, and removes again the ones that are still empty at the end.
class NewFolders {
public:
    explicit NewFolders(const std::filesystem::path& folder)
    {
        for (auto path = folder; path.has_relative_path() && !nameIsTaken(path); path = path.parent_path())
            m_created.push_back(path);
        if (!m_created.empty())
            makeFolders(folder);
    }
    NewFolders(const NewFolders&) = delete;
    NewFolders& operator=(const NewFolders&) = delete;
    ~NewFolders()
    {
        std::error_code notEmpty;
        for (const std::filesystem::path& path : m_created)
            std::filesystem::remove(path, notEmpty);
    }

private:
    std::vector<std::filesystem::path> m_created;
};

std::vector<std::string> fill(const Model& model, const Plan& plan, const Layout& layout, OutputSet& outputs,
                              FinishedShards* shards, const Task& task)
{
    std::vector<FileToFill> files;
    for (const FileLayout* file : filesToWrite(layout)) {
        const bool isShard = shards && files.size() < layout.files.size();
        const bool isFinished = isShard && !shards->earlier(files.size()).empty();
        if (isFinished)
            outputs.adopt(file->path(), shards->earlier(files.size()));
        else
            outputs.add(file->path(), file->size());
        files.push_back({file, isFinished});
    }
    const auto keep = [&](size_t file) {
        if (shards && file < layout.files.size())
            shards->keep(file, outputs);
    };
    return fillFiles(model, plan, files, outputs, keep, task);
}

} // namespace

std::vector<std::filesystem::path> filesInTheWay(const Model& model, const Plan& plan, const Preview& preview)
{
    model.source().requireExportable();
    std::vector<std::filesystem::path> existing;
    for (const FileLayout* file : filesToWrite(preview.layout)) {
        if (!nameIsTaken(file->path()))
            continue;
        refuseSource(model, plan, file->path());
        existing.push_back(file->path());
    }
    return existing;
}

std::vector<std::string> exportModel(const Model& model, const Plan& plan, const Preview& preview, bool replaceExisting,
                                     const Task& task)
{
    const auto checkWay = [&] {
        if (const auto existing = filesInTheWay(model, plan, preview); !existing.empty() && !replaceExisting)
            failOn(existing.front(), "this file exists already; --force replaces it");
    };
    checkWay();
    const NewFolders folders(preview.layout.folder);
    const StopScope scope(task.stop);
    std::optional<FinishedShards> shards;
    if (plan.splitBytes > 0 && preview.layout.files.size() > 1)
        shards.emplace(model, plan, preview.layout.files);
    OutputSet outputs(shards.has_value());
    std::vector<std::string> notes = shards ? shards->notes() : std::vector<std::string>();
    const auto kept = [&] { return shards ? shards->describeKept() : ""; };
    try {
        append(notes, fill(model, plan, preview.layout, outputs, shards ? &*shards : nullptr, task));
        checkWay();
        outputs.commit();
    } catch (const UnfitWeights&) {
        if (shards)
            shards->discard();
        throw;
    } catch (const Cancelled&) {
        throw Cancelled(kept());
    } catch (const Error& error) {
        if (kept().empty())
            throw;
        throw Error(fmt::format("{} {}", error.what(), kept()));
    }
    append(notes, outputs.notes());
    return notes;
}

} // namespace tierscope
