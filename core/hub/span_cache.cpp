#include "hub/span_cache.h"

#include "base/bytes.h"
#include "base/hash.h"
#include "base/stop_scope.h"
#include "platform/local_file.h"
#include "platform/scratch.h"
#include "platform/system.h"

#include <fmt/format.h>

#include <fstream>

namespace tierscope::hub {
namespace {

constexpr std::string_view kSpanExtension = ".span";
constexpr uint64_t kBytesBetweenTrims = 100'000'000;

std::string fileNameOf(const Span& span)
{
    return fmt::format("{:016x}-{}-{}{}", span.file, span.offset, span.size, kSpanExtension);
}

} // namespace

SpanBytes SpansInMemory::get(const Span& span, const std::function<std::string()>& load)
{
    std::unique_lock lock(m_mutex);
    m_loaded.wait(lock, StopScope::current(), [&] { return !m_entries.contains(span) || m_entries.at(span).bytes; });
    throwIfStopped(StopScope::current());
    const auto [found, isNew] = m_entries.try_emplace(span);
    Entry& entry = found->second;
    if (!isNew) {
        m_order.splice(m_order.end(), m_order, entry.place);
        return entry.bytes;
    }
    lock.unlock();
    SpanBytes bytes;
    try {
        bytes = std::make_shared<const std::string>(load());
    } catch (...) {
        lock.lock();
        m_entries.erase(span);
        m_loaded.notify_all();
        throw;
    }
    lock.lock();
    entry = {bytes, m_order.insert(m_order.end(), span)};
    for (m_bytes += span.size; m_bytes > kCapacity; m_order.pop_front()) {
        m_bytes -= m_order.front().size;
        m_entries.erase(m_order.front());
    }
    m_loaded.notify_all();
    return bytes;
}

std::optional<Span> SpansInMemory::holding(uint64_t file, uint64_t offset) const
{
    const std::scoped_lock lock(m_mutex);
    const auto after = m_entries.upper_bound({file, offset, SIZE_MAX});
    if (after == m_entries.begin())
        return std::nullopt;
    const Span& span = std::prev(after)->first;
    return span.file == file && offset < span.end() ? std::optional(span) : std::nullopt;
}

SpansOnDisk::SpansOnDisk()
    : m_folder(cacheFolder() / "hub")
{
}

// A file is the span's bytes, and then a hash of them.
std::optional<std::string> SpansOnDisk::load(const Span& span) const
try {
    const auto path = m_folder / fileNameOf(span);
    std::error_code ignored;
    if (std::filesystem::file_size(path, ignored) != span.size + sizeof(uint64_t))
        return std::nullopt;
    std::string bytes = LocalFile(path).head(span.size + sizeof(uint64_t));
    if (bytes.size() != span.size + sizeof(uint64_t)
        || loadValue<uint64_t>(&bytes[span.size]) != hashBytes(bytes.data(), span.size, span.offset))
        return std::nullopt;
    std::filesystem::last_write_time(path, std::filesystem::file_time_type::clock::now(), ignored);
    bytes.resize(span.size);
    return bytes;
} catch (const Error&) {
    return std::nullopt;
}

void SpansOnDisk::save(const Span& span, std::string bytes)
{
    std::error_code ignored;
    const uint64_t before = m_saved.fetch_add(span.size);
    if (before == 0 || before / kBytesBetweenTrims != (before + span.size) / kBytesBetweenTrims)
        trimFolder(m_folder, kSpanExtension, kCapacity - kBytesBetweenTrims);
    // A gated model's weights are the user's alone.
    if (std::filesystem::create_directories(m_folder, ignored))
        std::filesystem::permissions(m_folder, std::filesystem::perms::owner_all, ignored);
    appendValue(bytes, hashText(bytes, span.offset));
    // The hash guards against a torn file, and there are too many for a temporary name and a flush each.
    std::ofstream(m_folder / fileNameOf(span), std::ios::binary) << bytes;
}

} // namespace tierscope::hub
