#pragma once

#include "base/file_tree.h"
#include "hub/listing.h"
#include "hub/span_cache.h"
#include "storage/store.h"

namespace tierscope::hub {

/// A repository at one commit. Its files' locations are "hf:OWNER/REPO/PATH".
class Repository final : public FileTree, public std::enable_shared_from_this<Repository> {
public:
    /// What its files share.
    struct Shared {
        Client client;
        SpansInMemory memory;
    };

    /// Asks the Hub for the list of files.
    explicit Repository(const Name& name);

    std::filesystem::path locationOf(const std::string& path) const { return Name{m_name, {}, path}.text(); }
    /// The name that opens this location at this commit.
    std::string pinned(const std::filesystem::path& location) const
    {
        return Name{m_name, m_listing.commit, pathOf(location)}.text();
    }

    InputFilePtr open(const std::filesystem::path& location) const override;
    std::optional<uint64_t> sizeOf(const std::filesystem::path& location) const override;
    bool isFolder(const std::filesystem::path& location) const override;
    std::vector<std::filesystem::path> entriesOf(const std::filesystem::path& folder) const override;

    Shared& shared() const { return m_shared; }
    /// The spans of its files that are stored are parts of this.
    store::Key key() const
    {
        return store::Key(store::Kind::Hub, m_shared.client.endpoint(), m_name, m_listing.commit);
    }
    std::vector<std::string> notes() const override { return m_listing.notes; }
    void forgetCached() const override { store::erase(key()); }

private:
    /// Within the repository. It is ".." for a location outside.
    std::string pathOf(const std::filesystem::path& location) const;

    std::string m_name;
    mutable Shared m_shared;
    Listing m_listing;
    mutable std::mutex m_mutex;
    mutable std::map<std::string, std::weak_ptr<const InputFile>> m_opened;
};

} // namespace tierscope::hub
