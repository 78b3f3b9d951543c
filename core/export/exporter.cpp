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
        const Extent present{file, std::exchange(offset, offset + sizeOf(segment)), sizeOf(segment)};
        if (const auto* text = std::get_if<std::string>(&segment))
            return present.readAll() == *text;
        const auto* extent = std::get_if<Extent>(&segment);
        if (!extent)
            return std::holds_alternative<Padding>(segment);
        constexpr uint64_t bytesAtOnce = 1 << 22;
        for (uint64_t done = 0; done < extent->size; done += bytesAtOnce) {
            const auto pieceOf = [&](const Extent& whole) {
                return Extent{whole.source, whole.offset + done, std::min(bytesAtOnce, whole.size - done)}.readAll();
            };
            if (pieceOf(present) != pieceOf(*extent))
                return false;
        }
        return true;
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
                              FinishedShards& shards, const Task& task)
{
    std::vector<FileToFill> files;
    for (const FileLayout* file : filesToWrite(layout)) {
        const bool isFinished = !shards.earlier(files.size()).empty();
        if (isFinished)
            outputs.adopt(file->path(), shards.earlier(files.size()));
        else
            outputs.add(file->path(), file->size());
        files.push_back({file, isFinished});
    }
    return fillFiles(model, plan, files, outputs, [&](size_t file) { shards.keep(file, outputs); }, task);
}

} // namespace

std::vector<std::filesystem::path> filesInTheWay(const Model& model, const Plan& plan, const Preview& preview)
{
    model.source().requireExportable();
    if (!preview.layout.refusal.empty())
        throw Error(preview.layout.refusal, Remedy::DropProjector);
    std::vector<std::filesystem::path> existing;
    for (const FileLayout* file : filesToWrite(preview.layout)) {
        if (!nameIsTaken(file->path()))
            continue;
        refuseSource(model, plan, file->path());
        existing.push_back(file->path());
    }
    return existing;
}

void refuseExisting(const std::vector<std::filesystem::path>& inTheWay)
{
    if (!inTheWay.empty())
        failOn(inTheWay.front(), "this file exists already", Remedy::Replace);
}

std::vector<std::string> exportModel(const Model& model, const Plan& plan, const Preview& preview, bool replaceExisting,
                                     const Task& task, const BeforeCommit& beforeCommit)
{
    const auto checkWay = [&] {
        if (const auto existing = filesInTheWay(model, plan, preview); !replaceExisting)
            refuseExisting(existing);
    };
    checkWay();
    const NewFolders folders(preview.layout.folder);
    const StopScope scope(task.stop);
    FinishedShards shards(model, plan, preview.layout.files);
    OutputSet outputs(shards.keepsAny());
    std::vector<std::string> notes = shards.notes();
    try {
        // An export that is taken up again reads only part of its source.
        const WholeRead download(shards.resumes() ? std::vector<InputFilePtr>() : model.source().files());
        append(notes, fill(model, plan, preview.layout, outputs, shards, task));
        download.verify();
        checkWay();
        for (size_t number = 0;
             const FileLayout* file : beforeCommit ? filesToWrite(preview.layout) : std::vector<const FileLayout*>())
            beforeCommit(file->path(), outputs.temporaryOf(number++));
        outputs.commit();
    } catch (const UnfitWeights&) {
        shards.discard();
        throw;
    } catch (const DamagedDownload&) {
        shards.discard();
        throw;
    } catch (const Cancelled&) {
        throw Cancelled(shards.describeKept());
    } catch (const Error& error) {
        if (shards.describeKept().empty())
            throw;
        throw Error(fmt::format("{} {}", error.what(), shards.describeKept()), error.remedy());
    }
    append(notes, outputs.notes());
    return notes;
}

} // namespace tierscope
