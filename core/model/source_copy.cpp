// The copy that a runtime loads, of a source that is remote or in another format.
#include "base/stop_scope.h"
#include "base/text.h"
#include "model/layout_writer.h"
#include "model/source.h"
#include "platform/output_file.h"

namespace tierscope {
namespace {

store::Key copyKeyOf(const Source& source)
{
    return store::Key(store::Kind::Models, source.identity(), source.name());
}

} // namespace

std::vector<Source::RunnableFile> Source::runnableFiles() const
{
    if (converted())
        return {{converted(), defaultOutputPath().filename()}};
    std::vector<RunnableFile> named;
    for (const InputFilePtr& file : files())
        named.push_back({file, file->location().lexically_relative(mainFile().parent_path())});
    return named;
}

void Source::useCopy(store::Folder copy) const
{
    m_copy = std::move(copy);
    for (const auto& [file, name] : runnableFiles()) {
        if (m_copy && isRemote())
            file->readFrom(store::open(m_copy, name));
    }
}

void Source::useStoredCopy() const
{
    const std::scoped_lock lock(m_copying);
    if (isRemote() && !m_copy)
        useCopy(store::find(copyKeyOf(*this)));
}

std::filesystem::path Source::runnableFile(const Task& task) const
{
    if (!m_contents.whyNotRunnable.empty())
        failOn(path(), m_contents.whyNotRunnable);
    const auto isAtHand = [](const InputFilePtr& file) { return !file->localPath().empty(); };
    if (converted() ? isAtHand(converted()) : std::ranges::all_of(files(), isAtHand))
        return (converted() ? converted() : files().front())->localPath();
    requireExportable();

    const StopScope scope(task.stop);
    const std::scoped_lock lock(m_copying);
    if (!m_copy)
        useCopy(store::find(copyKeyOf(*this)));
    if (!m_copy) {
        useCopy(store::make(copyKeyOf(*this), [&](const std::filesystem::path& folder) {
            task.say(fmt::format("{} a copy to run, which takes {} of disk in {}",
                                 isRemote() ? "Downloading" : "Writing",
                                 formatBytes(converted() ? converted()->size() : totalSize(files())),
                                 printable(folder.parent_path().parent_path().string())));
            const WholeRead download(files());
            for (const auto& [file, name] : runnableFiles()) {
                makeFolders((folder / name).parent_path());
                writeCopy(file, folder / name);
            }
            download.verify();
            checkUnchanged();
        }));
    }
    return *m_copy / runnableFiles().front().name;
}

} // namespace tierscope
