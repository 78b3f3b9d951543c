#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace tierscope::hub {

/// Some bytes of a remote file, which one request fetches.
struct Span {
    /// A hash of the file's identity.
    uint64_t file = 0;
    uint64_t offset = 0;
    size_t size = 0;

    auto operator<=>(const Span&) const = default;
    uint64_t end() const { return offset + size; }
};

using SpanBytes = std::shared_ptr<const std::string>;

/// The spans that were used last. Any thread may use it, and of several that want one span, one loads it.
class SpansInMemory {
public:
    static constexpr size_t kCapacity = size_t{128} << 20;

    SpanBytes get(const Span& span, const std::function<std::string()>& load);
    /// One that holds this byte, if any does.
    std::optional<Span> holding(uint64_t file, uint64_t offset) const;

private:
    struct Entry {
        /// Null while it is being loaded.
        SpanBytes bytes;
        std::list<Span>::iterator place;
    };

    mutable std::mutex m_mutex;
    std::condition_variable_any m_loaded;
    std::map<Span, Entry> m_entries;
    /// The loaded ones, the latest used last.
    std::list<Span> m_order;
    size_t m_bytes = 0;
};

} // namespace tierscope::hub
