#include "hub/download_check.h"

#include "base/hash.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tierscope::hub {
namespace {

/// A large file is listed with its SHA-256, and any other with git's SHA-1 of a header and its bytes.
bool isGitBlob(const Listing::File& listed)
{
    return listed.hash.size() == 40;
}

} // namespace

DownloadCheck::DownloadCheck(const Listing::File& listed)
    : m_listed(listed)
    , m_digest(isGitBlob(listed) ? Digest::Algorithm::Sha1 : Digest::Algorithm::Sha256)
{
    if (isGitBlob(listed))
        m_digest.add(fmt::format("blob {}", listed.size) + '\0');
}

bool DownloadCheck::note(const Span& span, std::string_view bytes)
{
    const uint64_t hash = hashText(bytes);
    const std::scoped_lock lock(m_mutex);
    const auto [earlier, isNew] = m_hashes.try_emplace({0, span.offset, span.size}, hash);
    m_noted += isNew ? span.size : 0;
    return earlier->second == hash;
}

bool DownloadCheck::add(std::string_view bytes)
{
    const uint64_t start = m_position;
    m_digest.add(bytes);
    m_position += bytes.size();
    const std::scoped_lock lock(m_mutex);
    for (auto next = m_hashes.lower_bound({0, start}); next != m_hashes.end() && next->first.offset < m_position;
         ++next) {
        if (const auto& [span, hash] = *next;
            span.end() <= m_position && hashText(bytes.substr(span.offset - start, span.size)) != hash)
            return false;
    }
    if (m_position < m_listed.size || m_listed.hash.empty())
        return true;
    const std::string digest = m_digest.finish();
    return fmt::format("{:02x}", fmt::join(std::vector<uint8_t>(digest.begin(), digest.end()), "")) == m_listed.hash;
}

} // namespace tierscope::hub
