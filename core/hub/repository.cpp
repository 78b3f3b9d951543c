#include "hub/repository.h"

#include "base/text.h"
#include "hub/client_settings.h"
#include "hub/remote_file.h"
#include "platform/local_file.h"

#include <fmt/format.h>

#include <set>

namespace tierscope::hub {
namespace {

namespace fs = std::filesystem;

/// A file of the repository that the Hugging Face cache has already.
class CachedFile final : public InputFile {
public:
    CachedFile(fs::path location, std::shared_ptr<const Repository> repository, const fs::path& copy, bool hasOwnName)
        : InputFile(std::move(location))
        , m_repository(std::move(repository))
        , m_copy(copy)
        , m_hasOwnName(hasOwnName)
    {
    }

    uint64_t size() const override { return m_copy.size(); }
    const std::string& identity() const override { return m_copy.identity(); }
    void checkUnchanged() const override { m_copy.checkUnchanged(); }
    bool isAt(const fs::path& path) const override { return m_copy.isAt(path); }
    InputFilePtr beside(const fs::path& name) const override
    {
        return m_repository->find(location().parent_path() / name);
    }
    fs::path localPath() const override { return m_hasOwnName ? m_copy.location() : fs::path(); }

private:
    void fetch(uint64_t offset, size_t count, void* out, Access access) const override
    {
        m_copy.read(offset, count, out, access);
    }

    std::shared_ptr<const Repository> m_repository;
    LocalFile m_copy;
    bool m_hasOwnName;
};

} // namespace

Repository::Repository(const Name& name)
    : m_name(name.repository)
    , m_listing(listRepository(m_shared.client, name))
{
}

std::string Repository::pathOf(const fs::path& location) const
{
    const std::string root = locationOf("").string() + "/";
    std::string path = (location / "").lexically_normal().generic_string();
    if (!path.starts_with(root))
        return "..";
    path.pop_back();
    return path.substr(std::min(root.size(), path.size()));
}

InputFilePtr Repository::open(const fs::path& location) const
{
    const auto listed = m_listing.files.find(pathOf(location));
    if (listed == m_listing.files.end())
        failOn(location, "the repository has no such file");
    const auto& [path, file] = *listed;
    const std::scoped_lock lock(m_mutex);
    InputFilePtr opened = m_opened[path].lock();
    const fs::path named = cachedCopyOf(m_name) / "snapshots" / m_listing.commit / path;
    for (const fs::path& copy : {named, cachedCopyOf(m_name) / "blobs" / file.hash}) {
        if (std::error_code missing; !opened && fs::file_size(copy, missing) == file.size)
            opened = std::make_shared<CachedFile>(locationOf(path), shared_from_this(), copy, copy == named);
    }
    if (!opened && m_listing.whyCached) {
        const std::string message = fmt::format("{} The Hugging Face cache lacks {}, so its copy is not whole.",
                                                m_listing.whyCached->what(), printable(path));
        // A model can do without its card.
        if (path == "README.md")
            throw Error(message);
        throw ReadError(message);
    }
    if (!opened) {
        std::string address = fmt::format("{}/{}/resolve/{}", m_shared.client.endpoint(), m_name, m_listing.commit);
        for (const fs::path& step : fs::path(path))
            address += "/" + http::percentEncoded(step.string());
        opened = std::make_shared<RemoteFile>(locationOf(path), shared_from_this(), address, file);
    }
    m_opened[path] = opened;
    return opened;
}

std::optional<uint64_t> Repository::sizeOf(const fs::path& location) const
{
    const auto listed = m_listing.files.find(pathOf(location));
    return listed == m_listing.files.end() ? std::nullopt : std::optional(listed->second.size);
}

bool Repository::isFolder(const fs::path& location) const
{
    const std::string path = pathOf(location);
    const auto first = m_listing.files.lower_bound(path + "/");
    return path.empty() || (first != m_listing.files.end() && first->first.starts_with(path + "/"));
}

std::vector<fs::path> Repository::entriesOf(const fs::path& folder) const
{
    const std::string prefix = pathOf(folder).empty() ? "" : pathOf(folder) + "/";
    std::set<fs::path> entries;
    for (auto file = m_listing.files.lower_bound(prefix);
         file != m_listing.files.end() && file->first.starts_with(prefix); ++file)
        entries.insert(locationOf(file->first.substr(0, file->first.find('/', prefix.size()))));
    return {entries.begin(), entries.end()};
}

} // namespace tierscope::hub
