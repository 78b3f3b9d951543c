#pragma once

#include "hub/download_check.h"
#include "hub/repository.h"

#include <future>
#include <set>

namespace tierscope::hub {

/// A file that is read by range requests. A tensor is streamed in large spans that stay in memory only. Headers and
/// sampled rows come in small ones, which are kept in the store too.
class RemoteFile final : public InputFile {
public:
    RemoteFile(std::filesystem::path location, std::shared_ptr<const Repository> repository, std::string address,
               Listing::File listed);
    ~RemoteFile() override;
    RemoteFile(const RemoteFile&) = delete;
    RemoteFile& operator=(const RemoteFile&) = delete;

    uint64_t size() const override { return m_listed.size; }
    const std::string& identity() const override { return m_identity; }
    /// Each answer is checked as it comes.
    void checkUnchanged() const override { require(true); }
    bool isAt(const std::filesystem::path& /*path*/) const override { return false; }
    InputFilePtr beside(const std::filesystem::path& name) const override;
    std::optional<uint64_t> fetchedBytes() const override { return m_fetched; }
    void noteTensor(uint64_t offset, uint64_t size) const override;

private:
    struct Part {
        uint64_t end = 0;
        size_t samples = 0;
    };

    struct Wanted {
        Span span;
        bool isStreamed = false;
    };

    void fetch(uint64_t offset, size_t count, void* out, Access access) const override;
    void setWholeRead(bool isOn) const override { m_wholeReads += isOn ? 1 : -1; }
    void finishWholeRead() const override;
    /// The caller holds m_hashing.
    void hashUpTo(uint64_t end) const;
    void require(bool isSound) const;
    std::map<uint64_t, Part>::iterator partAt(uint64_t offset) const;
    Wanted spanFor(uint64_t offset, size_t count, Access access) const;
    void readAhead(Span span, uint64_t end) const;
    SpanBytes bytesOf(const Wanted& wanted) const;
    std::string download(const Span& span) const;
    void checkIsSame(const Answer& answer, const Span& span) const;

    std::shared_ptr<const Repository> m_repository;
    std::string m_address;
    Listing::File m_listed;
    std::string m_identity;
    uint64_t m_key;
    mutable std::atomic<uint64_t> m_fetched = 0;
    std::stop_source m_closing;
    mutable DownloadCheck m_check;
    mutable std::mutex m_hashing;
    mutable std::atomic<int> m_wholeReads = 0;
    mutable std::atomic<bool> m_isDamaged = false;

    mutable std::mutex m_mutex;
    /// The tensors, by where they start.
    mutable std::map<uint64_t, Part> m_parts;
    /// The spans that were hashed for what lies between tensors, by where that began. Later readers get the very same.
    mutable std::map<uint64_t, Span> m_hashedGaps;
    mutable Span m_lastOfHeader;
    mutable std::string m_shortcut;
    /// By origin, since the Hub and its stores tag a file differently.
    mutable std::map<std::string, std::string> m_tags;
    /// Where the spans start that were read ahead, that were streamed, and that reached a reader.
    mutable std::set<uint64_t> m_askedFor;
    mutable std::set<uint64_t> m_streamed;
    mutable std::set<uint64_t> m_delivered;
    mutable std::list<std::shared_future<void>> m_readsAhead;
};

} // namespace tierscope::hub
