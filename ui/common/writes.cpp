#include "common/writes.h"

#include <algorithm>

namespace tierscope::ui {

void Writes::beginFirstFor(const std::filesystem::path& path)
{
    if (const auto first = std::ranges::find(m_writes, path, &Write::path);
        first != m_writes.end() && !first->job.isRunning())
        first->begin();
}

void Writes::end(std::list<Write>::iterator write)
{
    const std::filesystem::path path = write->path;
    m_writes.erase(write);
    beginFirstFor(path);
}

} // namespace tierscope::ui
