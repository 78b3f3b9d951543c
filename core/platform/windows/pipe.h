#pragma once

#include "platform/windows/win32.h"

#include <span>
#include <string>

namespace tierscope {

/// A one-way pipe to or from a child. Our end never waits, which only a named pipe allows.
class Pipe {
public:
    enum class Direction : uint8_t { FromChild, ToChild };

    explicit Pipe(Direction direction);
    ~Pipe();
    Pipe(const Pipe&) = delete;
    Pipe& operator=(const Pipe&) = delete;

    /// The end that the child inherits. Close it once the child has started.
    Descriptor& theirs() { return m_theirs; }
    bool isOpen() const { return static_cast<bool>(m_ours); }
    /// As NativeProcess's.
    size_t receive(std::span<std::byte> bytes);
    size_t send(std::string_view bytes);
    /// Set once receive() has more to give or to find out.
    HANDLE readiness();

private:
    void begin(BOOL isDone);
    /// How many bytes the transfer under way moved, if it has ended.
    std::optional<size_t> finish();

    Descriptor m_ours;
    Descriptor m_theirs;
    Descriptor m_event = newEvent();
    OVERLAPPED m_transfer{};
    bool m_isUnderWay = false;
    /// The system's, while a transfer is under way.
    std::string m_buffer;
    std::string_view m_unread;
};

} // namespace tierscope
