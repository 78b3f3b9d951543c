#include "runtimes/runnable_file.h"

#include "base/stop_scope.h"
#include "base/text.h"
#include "model/layout_writer.h"
#include "platform/output_file.h"

#include <fmt/format.h>

namespace tierscope {

std::filesystem::path runnableFile(const Source& source, const std::filesystem::path& scratch, const Task& task)
{
    const auto isAtHand = [](const InputFilePtr& file) { return !file->localPath().empty(); };
    if (!source.converted() && std::ranges::all_of(source.files(), isAtHand))
        return source.files().front()->localPath();
    source.requireExportable();
    const std::vector<InputFilePtr> files = source.converted() ? std::vector{source.converted()} : source.files();
    task.say(fmt::format("Writing a scratch copy to run, which takes {} of disk in {}", formatBytes(totalSize(files)),
                         printable(scratch.string())));
    const auto pathOf = [&](const InputFilePtr& file) {
        return scratch
            / (source.converted() ? source.namesake().filename()
                                  : file->location().lexically_relative(source.mainFile().parent_path()));
    };
    const StopScope scope(task.stop);
    for (const InputFilePtr& file : files) {
        makeFolders(pathOf(file).parent_path());
        writeCopy(file, pathOf(file));
    }
    return pathOf(files.front());
}

} // namespace tierscope
