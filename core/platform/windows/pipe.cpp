#include "platform/windows/pipe.h"

#include "base/error.h"
#include "base/text.h"

#include <fmt/format.h>

#include <random>

namespace tierscope {
namespace {

constexpr DWORD kPipeBytes = 1 << 20;

} // namespace

Pipe::Pipe(Direction direction)
{
    const bool reads = direction == Direction::FromChild;
    std::random_device random;
    const std::string name = fmt::format(R"(\\.\pipe\tierscope-{:08x}{:08x})", random(), random());
    OpenedFile end = openedAs(::CreateNamedPipeA(name.c_str(),
                                                 (reads ? PIPE_ACCESS_INBOUND : PIPE_ACCESS_OUTBOUND)
                                                     | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
                                                 PIPE_REJECT_REMOTE_CLIENTS, 1, kPipeBytes, kPipeBytes, 0, nullptr));
    m_ours = std::move(end.descriptor);
    SECURITY_ATTRIBUTES inherited{sizeof inherited, nullptr, TRUE};
    if (!end.failure)
        end = openedAs(::CreateFileA(name.c_str(), reads ? GENERIC_WRITE | FILE_READ_ATTRIBUTES : GENERIC_READ, 0,
                                     &inherited, OPEN_EXISTING, 0, nullptr));
    if (end.failure)
        throw Error(fmt::format("No program can be started: {}.", systemReason(end.failure)));
    m_theirs = std::move(end.descriptor);
    m_transfer.hEvent = handleOf(m_event);
    m_buffer.resize(reads ? kPipeBytes : 0);
}

Pipe::~Pipe()
{
    if (DWORD moved = 0; m_isUnderWay) {
        ::CancelIoEx(handleOf(m_ours), &m_transfer);
        ::GetOverlappedResult(handleOf(m_ours), &m_transfer, &moved, TRUE);
    }
}

void Pipe::begin(BOOL isDone)
{
    m_isUnderWay = isDone || ::GetLastError() == ERROR_IO_PENDING;
    if (!m_isUnderWay)
        m_ours = {};
}

std::optional<size_t> Pipe::finish()
{
    DWORD moved = 0;
    if (m_isUnderWay && !::GetOverlappedResult(handleOf(m_ours), &m_transfer, &moved, FALSE)) {
        if (::GetLastError() == ERROR_IO_INCOMPLETE)
            return std::nullopt;
        m_ours = {};
    }
    m_isUnderWay = false;
    return moved;
}

HANDLE Pipe::readiness()
{
    if (m_ours && !m_isUnderWay && m_unread.empty())
        begin(::ReadFile(handleOf(m_ours), m_buffer.data(), kPipeBytes, nullptr, &m_transfer));
    if (!m_isUnderWay)
        ::SetEvent(handleOf(m_event));
    return handleOf(m_event);
}

size_t Pipe::receive(std::span<std::byte> bytes)
{
    // A child's write of no bytes ends a read too, and more may be waiting behind it.
    while (m_ours && m_unread.empty()) {
        readiness();
        const std::optional<size_t> moved = finish();
        if (!moved)
            break;
        m_unread = {m_buffer.data(), *moved};
    }
    const size_t count = m_unread.copy(reinterpret_cast<char*>(bytes.data()), bytes.size());
    m_unread.remove_prefix(count);
    return count;
}

size_t Pipe::send(std::string_view bytes)
{
    if (!finish() || !m_ours)
        return 0;
    m_buffer = bytes;
    begin(::WriteFile(handleOf(m_ours), m_buffer.data(), static_cast<DWORD>(m_buffer.size()), nullptr, &m_transfer));
    return m_ours ? bytes.size() : 0;
}

} // namespace tierscope
