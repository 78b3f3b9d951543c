#include "hub/remote_file.h"

#include "base/hash.h"
#include "base/stop_scope.h"
#include "tasks/thread_pool.h"

#include <fmt/format.h>

namespace tierscope::hub {
namespace {

constexpr size_t kStreamedSpanBytes = size_t{2} << 20;
constexpr size_t kSpansAhead = 5;
/// An estimate reads all of a smaller one.
constexpr size_t kMostKeptTensorBytes = 262144;
constexpr size_t kLeastSpanBytes = 8192;
constexpr size_t kFirstHeaderBytes = 16384;
/// Past this many samples a tensor is being read piecemeal, and streaming it is quicker.
constexpr size_t kMostSamples = 300;
/// The hash stays this far behind the readers, so that it finds their spans in memory.
constexpr uint64_t kHashLag = SpansInMemory::kCapacity / 4;

} // namespace

RemoteFile::RemoteFile(std::filesystem::path location, std::shared_ptr<const Repository> repository,
                       std::string address, Listing::File listed)
    : InputFile(std::move(location))
    , m_repository(std::move(repository))
    , m_address(std::move(address))
    , m_listed(std::move(listed))
    , m_identity(fmt::format("hub:{:016x}:{}", hashText(m_address + m_listed.hash), m_listed.size))
    , m_key(hashText(m_identity))
    , m_check(m_listed)
{
}

RemoteFile::~RemoteFile()
{
    m_closing.request_stop();
    for (const std::shared_future<void>& read : m_readsAhead)
        read.wait();
}

InputFilePtr RemoteFile::beside(const std::filesystem::path& name) const
{
    return m_repository->find(location().parent_path() / name);
}

void RemoteFile::noteTensor(uint64_t offset, uint64_t size) const
{
    const std::scoped_lock lock(m_mutex);
    if (size > 0)
        m_parts.try_emplace(offset, Part{offset + size});
}

void RemoteFile::fetch(uint64_t offset, size_t count, void* out, Access access) const
{
    if (offset > size() || count > size() - offset)
        failOn(location(), fmt::format("the file is truncated: it ends after {} bytes", size()));
    require(true);
    for (size_t done = 0; done < count;) {
        const Wanted wanted = spanFor(offset + done, count - done, access);
        done += bytesOf(wanted)->copy(static_cast<char*>(out) + done, count - done, offset + done - wanted.span.offset);
        const std::scoped_lock lock(m_mutex);
        if (wanted.isStreamed)
            m_delivered.insert(wanted.span.offset);
    }
    if (count > 0 && count == size()) {
        const std::scoped_lock lock(m_hashing);
        if (m_check.position() == 0)
            require(m_check.add({static_cast<const char*>(out), count}));
    } else if (m_wholeReads > 0 && access == Access::Streamed && offset > m_check.position() + kHashLag) {
        if (const std::unique_lock lock(m_hashing, std::try_to_lock); lock)
            hashUpTo(offset - kHashLag);
    }
}

/// A file that the work hardly needed, such as a shard of a vision tower, is not fetched for its hash alone.
void RemoteFile::finishWholeRead() const
{
    const std::scoped_lock lock(m_hashing);
    if (m_check.noted() >= size() / 2)
        hashUpTo(size());
    require(true);
}

void RemoteFile::hashUpTo(uint64_t end) const
{
    for (uint64_t at = m_check.position(); at < end && !m_listed.hash.empty(); at = m_check.position()) {
        std::unique_lock lock(m_mutex);
        const auto nextPart = m_parts.upper_bound(at);
        const bool isInPart = partAt(at) != m_parts.end();
        const uint64_t gap = (nextPart == m_parts.end() ? size() : nextPart->first) - at;
        lock.unlock();
        const Wanted wanted = spanFor(at, gap, isInPart ? Access::Streamed : Access::Header);
        const SpanBytes bytes = bytesOf(wanted);
        require(m_check.add(std::string_view(*bytes).substr(at - wanted.span.offset, isInPart ? SIZE_MAX : gap)));
        // A reader may yet come for it, and must not download it again.
        lock.lock();
        if (!isInPart)
            m_hashedGaps[at] = wanted.span;
        const bool isEarly = wanted.isStreamed && end < size() && !m_delivered.contains(wanted.span.offset);
        lock.unlock();
        if (isEarly)
            store::save(m_repository->key().part(m_key, wanted.span.offset, wanted.span.size), *bytes);
    }
}

void RemoteFile::require(bool isSound) const
{
    if (!isSound && !m_isDamaged.exchange(true))
        m_repository->forgetCached();
    if (m_isDamaged)
        throw DamagedDownload(
            faultOf(location(),
                    "the download differs from the hash that the Hub lists, so it is discarded: open the model again"));
}

std::map<uint64_t, RemoteFile::Part>::iterator RemoteFile::partAt(uint64_t offset) const
{
    const auto after = m_parts.upper_bound(offset);
    return after != m_parts.begin() && offset < std::prev(after)->second.end ? std::prev(after) : m_parts.end();
}

RemoteFile::Wanted RemoteFile::spanFor(uint64_t offset, size_t count, Access access) const
{
    const std::scoped_lock lock(m_mutex);
    const auto after = m_parts.upper_bound(offset);
    const auto part = partAt(offset);
    const auto spanAt = [&](uint64_t start, size_t bytes, uint64_t end) {
        return Span{m_key, start, std::min<uint64_t>(bytes, end - start)};
    };
    // Spans end with their tensor, so nothing is fetched twice in whichever order the tensors are read.
    if (part != m_parts.end() && (access == Access::Streamed || part->second.samples > kMostSamples)) {
        const Span span =
            spanAt(offset - (offset - part->first) % kStreamedSpanBytes, kStreamedSpanBytes, part->second.end);
        readAhead(span, part->second.end);
        return {span, part->second.end - part->first > kMostKeptTensorBytes};
    }
    if (const auto hashed = m_hashedGaps.upper_bound(offset);
        part == m_parts.end() && hashed != m_hashedGaps.begin() && offset < std::prev(hashed)->second.end())
        return {std::prev(hashed)->second};
    if (const std::optional<Span> known = m_repository->shared().memory.holding(m_key, offset))
        return {*known};
    const size_t bytes = std::clamp(count, kLeastSpanBytes, kStreamedSpanBytes);
    if (part != m_parts.end())
        ++part->second.samples;
    if (part != m_parts.end() || access == Access::Sampled)
        return {spanAt(offset, bytes, part != m_parts.end() ? part->second.end : size())};
    // A header's length is unknown, so the spans grow while the reading goes straight on.
    const size_t grown = offset == m_lastOfHeader.end() ? std::min(m_lastOfHeader.size * 3 / 2, kStreamedSpanBytes) : 0;
    m_lastOfHeader =
        spanAt(offset, std::max({bytes, grown, kFirstHeaderBytes}), after == m_parts.end() ? size() : after->first);
    return {m_lastOfHeader};
}

void RemoteFile::readAhead(Span span, uint64_t end) const
{
    m_askedFor.insert(span.offset);
    for (size_t count = 0; count < kSpansAhead && span.end() < end; ++count) {
        span = {m_key, span.end(), std::min<uint64_t>(kStreamedSpanBytes, end - span.end())};
        if (!m_askedFor.insert(span.offset).second)
            continue;
        m_readsAhead.remove_if(
            [](const auto& read) { return read.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
        // A failure is left for the thread that needs the span to meet again.
        m_readsAhead.push_back(runOnPool([this, span] {
            const StopScope scope(m_closing.get_token());
            bytesOf({span, true});
        }));
    }
}

SpanBytes RemoteFile::bytesOf(const Wanted& wanted) const
{
    const Span& span = wanted.span;
    return m_repository->shared().memory.get(span, [&] {
        const store::Key key = m_repository->key().part(m_key, span.offset, span.size);
        std::optional<std::string> kept = store::load(key);
        std::string bytes = kept ? std::move(*kept) : download(span);
        require(m_check.note(span, bytes));
        std::unique_lock lock(m_mutex);
        // One that is streamed again belongs to a tensor that is read by columns, and is too large for memory.
        const bool isToKeep = !kept && (!wanted.isStreamed || !m_streamed.insert(span.offset).second);
        lock.unlock();
        if (isToKeep)
            store::save(key, bytes);
        return bytes;
    });
}

std::string RemoteFile::download(const Span& span) const
{
    Request request{m_address, location(), span.size, span.offset};
    {
        const std::scoped_lock lock(m_mutex);
        request.shortcut = m_shortcut;
    }
    Answer answer = m_repository->shared().client.get(request);
    std::string& body = answer.response.body;
    m_fetched += body.size();
    if (answer.response.status == 200 && span.end() > kMostBytesWithoutRanges)
        throw ReadError(
            faultOf(location(), "the server ignores requests for part of a file, so download the file and open that"));
    checkIsSame(answer, span);
    body.erase(0, body.size() - span.size);
    return std::move(body);
}

void RemoteFile::checkIsSame(const Answer& answer, const Span& span) const
{
    const http::Response& response = answer.response;
    const std::string length = response.header("content-length");
    const bool hasSameSize = response.status == 200
        ? response.body.size() == span.end() && (length.empty() || length == std::to_string(size()))
        : response.body.size() == span.size
            && response.header("content-range") == fmt::format("bytes {}-{}/{}", span.offset, span.end() - 1, size());
    const std::string tag = response.header("etag");
    const std::scoped_lock lock(m_mutex);
    if (!hasSameSize || (!tag.empty() && m_tags.try_emplace(http::originOf(answer.address), tag).first->second != tag)
        || (!answer.linkedHash.empty() && answer.linkedHash.size() == m_listed.hash.size()
            && answer.linkedHash != m_listed.hash))
        throw ReadError(faultOf(location(), "the file changed on the server while it was open, so open it again"));
    // The Hub counts requests to itself, and not those to its stores.
    m_shortcut = answer.address == m_address ? "" : answer.address;
}

} // namespace tierscope::hub
