#include "eval/workload/data_files.h"

#include "base/error.h"
#include "base/stop_scope.h"
#include "platform/local_file.h"
#include "platform/native_file.h"

#include <algorithm>
#include <set>

namespace tierscope {

std::vector<std::filesystem::path> dataFilesIn(const std::filesystem::path& folder)
{
    const LocalTree tree;
    if (!tree.isFolder(folder))
        failOn(folder, "there is no such folder");
    std::vector<std::filesystem::path> files;
    std::vector<std::filesystem::path> folders{folder};
    std::set<std::filesystem::path> seen{realPathOf(folder)};
    for (size_t next = 0; next < folders.size(); ++next) {
        for (std::filesystem::path& entry : tree.entriesOf(folders[next])) {
            throwIfStopped(StopScope::current());
            // macOS adds the second to archives.
            if (entry.filename().string().starts_with('.') || entry.filename() == "__MACOSX")
                continue;
            if (tree.isFile(entry))
                files.push_back(std::move(entry));
            else if (tree.isFolder(entry) && seen.insert(realPathOf(entry)).second)
                folders.push_back(std::move(entry));
        }
    }
    std::ranges::sort(files);
    return files;
}

size_t calibrationPartOf(size_t size, size_t least, size_t most, size_t leastHeldOut)
{
    return size < least + 2 * leastHeldOut ? size : std::min(least + (size - least) / 2, most);
}

} // namespace tierscope
