#include "hub/remote_file.h"

#include "base/hash.h"
#include "base/sampled_reads.h"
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

} // namespace

RemoteFile::RemoteFile(std::filesystem::path location, std::shared_ptr<const Repository> repository,
                       std::string address, Listing::File listed)
    : InputFile(std::move(location))
    , m_repository(std::move(repository))
    , m_address(std::move(address))
    , m_listed(std::move(listed))
    , m_identity(fmt::format("hub:{:016x}:{}", hashText(m_address + m_listed.hash), m_listed.size))
    , m_key(hashText(m_identity))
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

void RemoteFile::fetch(uint64_t offset, size_t count, void* out) const
{
    if (offset > size() || count > size() - offset)
        failOn(location(), fmt::format("the file is truncated: it ends after {} bytes", size()));
    for (auto* next = static_cast<char*>(out); count > 0;) {
        const Wanted wanted = spanFor(offset, count);
        const size_t copied = bytesOf(wanted)->copy(next, count, offset - wanted.span.offset);
        next += copied;
        offset += copied;
        count -= copied;
    }
}

RemoteFile::Wanted RemoteFile::spanFor(uint64_t offset, size_t count) const
{
    const std::scoped_lock lock(m_mutex);
    const auto after = m_parts.upper_bound(offset);
    const auto part =
        after != m_parts.begin() && offset < std::prev(after)->second.end ? std::prev(after) : m_parts.end();
    const auto spanAt = [&](uint64_t start, size_t bytes, uint64_t end) {
        return Span{m_key, start, std::min<uint64_t>(bytes, end - start)};
    };
    // Spans end with their tensor, so nothing is fetched twice in whichever order the tensors are read.
    if (part != m_parts.end() && (!SampledReads::areOn() || part->second.samples > kMostSamples)) {
        const Span span =
            spanAt(offset - (offset - part->first) % kStreamedSpanBytes, kStreamedSpanBytes, part->second.end);
        readAhead(span, part->second.end);
        return {span, part->second.end - part->first > kMostKeptTensorBytes};
    }
    if (const std::optional<Span> known = m_repository->access().memory.holding(m_key, offset))
        return {*known};
    const size_t bytes = std::clamp(count, kLeastSpanBytes, kStreamedSpanBytes);
    if (part != m_parts.end())
        ++part->second.samples;
    if (part != m_parts.end() || SampledReads::areOn())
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
    Repository::Access& access = m_repository->access();
    return access.memory.get(span, [&] {
        if (std::optional<std::string> kept = access.disk.load(span))
            return std::move(*kept);
        std::string bytes = download(span);
        std::unique_lock lock(m_mutex);
        // One that is streamed again belongs to a tensor that is read by columns, and is too large for memory.
        const bool isKept = !wanted.isStreamed || !m_streamed.insert(span.offset).second;
        lock.unlock();
        if (isKept)
            access.disk.save(span, bytes);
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
    Answer answer = m_repository->access().client.get(request);
    std::string& body = answer.response.body;
    m_fetched += body.size();
    if (answer.response.status == 200 && span.end() > kMostBytesWithoutRanges)
        failOn(location(), "the server ignores requests for part of a file, so download the file and open that");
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
        failOn(location(), "the file changed on the server while it was open, so open it again");
    // The Hub counts requests to itself, and not those to its stores.
    m_shortcut = answer.address == m_address ? "" : answer.address;
}

} // namespace tierscope::hub
