#include "hub/span_cache.h"

#include "base/stop_scope.h"

namespace tierscope::hub {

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
    // Spans overlap, so the nearest may end too soon where one before it does not.
    constexpr size_t mostLooked = 64;
    auto next = m_entries.upper_bound({file, offset, SIZE_MAX});
    for (size_t looked = 0; looked < mostLooked && next != m_entries.begin(); ++looked) {
        if (const Span& span = (--next)->first; span.file == file && offset < span.end())
            return span;
    }
    return std::nullopt;
}

} // namespace tierscope::hub
