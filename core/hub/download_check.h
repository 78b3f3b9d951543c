#pragma once

#include "hub/listing.h"
#include "hub/span_cache.h"
#include "platform/digest.h"

#include <atomic>

namespace tierscope::hub {

/// Holds what is read of a file, in any order and however often, to the hash that the Hub lists for the whole. Each
/// function that returns false has found a difference.
class DownloadCheck {
public:
    explicit DownloadCheck(const Listing::File& listed);

    /// For every span that arrives. Any thread may call it.
    bool note(const Span& span, std::string_view bytes);
    /// The bytes of all those spans.
    uint64_t noted() const { return m_noted; }

    /// How much is hashed.
    uint64_t position() const { return m_position; }
    /// The bytes from there on, from one thread at a time.
    bool add(std::string_view bytes);

private:
    Listing::File m_listed;
    Digest m_digest;
    std::atomic<uint64_t> m_position = 0;
    std::atomic<uint64_t> m_noted = 0;
    std::mutex m_mutex;
    std::map<Span, uint64_t> m_hashes;
};

} // namespace tierscope::hub
