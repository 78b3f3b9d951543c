#include "platform/child_process.h"

#include "base/error.h"
#include "base/stop_scope.h"
#include "base/text.h"
#include "platform/launch.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tierscope {
namespace {

constexpr size_t kMostKeptBytes = size_t{1} << 20;
/// The exit code of a shell or a loader that lacks the program or one of its libraries.
constexpr int kCannotStart = 127;

#ifdef SOCK_CLOEXEC
constexpr int kPrivateStream = SOCK_STREAM | SOCK_CLOEXEC;
#else
constexpr int kPrivateStream = SOCK_STREAM;
#endif

/// Sockets and not pipes, because sending on one cannot raise SIGPIPE.
std::array<Descriptor, 2> connectedPair()
{
    std::array<int, 2> numbers{-1, -1};
    const bool isMade = ::socketpair(AF_UNIX, kPrivateStream, 0, numbers.data()) == 0;
    std::array ends{Descriptor(numbers[0]), Descriptor(numbers[1])};
    for (Descriptor& end : ends) {
        // If one of our standard streams is closed, a socket has taken its number.
        if (isMade && end.number() <= STDERR_FILENO)
            end = Descriptor(::fcntl(end.number(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
        if (!isMade || !end)
            throw Error(fmt::format("No program can be started: {}.", systemReason(errno)));
    }
    return ends;
}

std::string describeStatus(int status)
{
    if (WIFSIGNALED(status))
        return WTERMSIG(status) == SIGKILL ? "was killed, perhaps for lack of memory"
                                           : fmt::format("crashed ({})", lowerCase(::strsignal(WTERMSIG(status))));
    if (WEXITSTATUS(status) == kCannotStart)
        return "could not be started";
    return status == 0 ? "gave no result" : fmt::format("failed with exit code {}", WEXITSTATUS(status));
}

/// The first line that speaks of an error, since later ones are mostly its echoes, or else the last line.
std::string tellingLine(std::string_view log)
{
    std::string_view last;
    for (const std::string_view line : linesOf(log)) {
        const std::string lower = lowerCase(line);
        // The line after one about a socket says whose it was.
        if (contains(lower, "recv failed") || contains(lower, "send failed"))
            continue;
        if (contains(lower, "error") || contains(lower, "assert") || contains(lower, "crashed")
            || contains(line, " E "))
            return std::string(trimmed(line));
        last = trimmed(line).empty() ? last : trimmed(line);
    }
    return std::string(last);
}

} // namespace

ChildProcess::ChildProcess(const std::vector<std::string>& words, const std::filesystem::path& folder,
                           const std::vector<std::string_view>& withheld)
    : m_name(std::filesystem::path(words.front()).filename().string())
{
    auto [data, theirData] = connectedPair();
    auto [log, theirLog] = connectedPair();
    const Launched launched = launch(words, folder, withheld, theirData, theirLog);
    if (!launched.failure.empty()) {
        m_hasEnded = true;
        m_whyNoStatus = fmt::format("could not be started ({})", launched.failure);
        return;
    }
    m_id = launched.id;
    m_output.descriptor = std::move(data);
    m_log.descriptor = std::move(log);
}

ChildProcess::~ChildProcess()
{
    if (m_hasEnded)
        return;
    ::kill(-m_id, SIGKILL);
    ::kill(m_id, SIGKILL);
    while (::waitpid(m_id, nullptr, 0) < 0 && errno == EINTR) { }
}

bool ChildProcess::Stream::drain()
{
    if (!descriptor)
        return false;
    std::array<char, 65536> bytes;
    const ssize_t count = ::recv(descriptor.number(), bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno == ECONNRESET))
        descriptor.close();
    if (count <= 0)
        return false;
    text.append(bytes.data(), static_cast<size_t>(count));
    if (text.size() > 2 * kMostKeptBytes)
        text.erase(0, text.size() - kMostKeptBytes);
    return true;
}

bool ChildProcess::poll(const std::stop_token& stop, int milliseconds)
{
    throwIfStopped(stop);
    if (m_hasEnded)
        return false;
    std::array<pollfd, 2> watched{{{m_output.descriptor.number(), POLLIN, 0}, {m_log.descriptor.number(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(),
           m_output.descriptor || m_log.descriptor ? milliseconds : std::min(milliseconds, 1));
    int status = 0;
    const pid_t ended = ::waitpid(m_id, &status, WNOHANG);
    m_hasEnded = ended > 0 || (ended < 0 && errno != EINTR);
    if (ended > 0)
        m_status = status;
    else if (m_hasEnded)
        m_whyNoStatus = fmt::format("ended, and its exit code was lost ({})", systemReason(errno));
    for (Stream* stream : {&m_output, &m_log}) {
        while (stream->drain() && m_hasEnded) { }
    }
    return !m_hasEnded;
}

bool ChildProcess::wait(const std::stop_token& stop)
{
    while (poll(stop)) { }
    return m_status == 0;
}

void ChildProcess::writeLine(std::string_view line, const std::stop_token& stop)
{
    const std::string whole = std::string(line) + '\n';
    for (size_t done = 0; done < whole.size() && m_output.descriptor;) {
        const ssize_t sent =
            ::send(m_output.descriptor.number(), whole.data() + done, whole.size() - done, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent > 0)
            done += static_cast<size_t>(sent);
        else if (!poll(stop))
            return;
    }
}

std::optional<std::string> ChildProcess::readLine(const std::stop_token& stop)
{
    while (!contains(m_output.text, "\n") && poll(stop)) { }
    const size_t end = m_output.text.find('\n');
    if (end == std::string::npos)
        return std::nullopt;
    std::string line = m_output.text.substr(0, end);
    m_output.text.erase(0, end + 1);
    return line;
}

bool ChildProcess::read(std::span<std::byte> bytes, const std::stop_token& stop)
{
    while (!bytes.empty() && m_output.descriptor) {
        throwIfStopped(stop);
        const ssize_t count = ::recv(m_output.descriptor.number(), bytes.data(), bytes.size(), MSG_DONTWAIT);
        if (count > 0) {
            bytes = bytes.subspan(static_cast<size_t>(count));
        } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
            m_output.descriptor.close();
        } else {
            std::array<pollfd, 2> watched{
                {{m_output.descriptor.number(), POLLIN, 0}, {m_log.descriptor.number(), POLLIN, 0}}};
            ::poll(watched.data(), watched.size(), 40);
            m_log.drain();
        }
    }
    return bytes.empty();
}

std::string ChildProcess::describeEnd() const
{
    const std::string how = m_status ? describeStatus(*m_status) : m_hasEnded ? m_whyNoStatus : "stopped answering";
    std::string line = tellingLine(m_log.text).substr(0, 400);
    line.erase(line.find_last_not_of('.') + 1);
    return fmt::format("{} {}{}{}", m_name, how, line.empty() ? "" : ": ", printable(line));
}

int freeLoopbackPort()
{
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    const Descriptor probe(::socket(AF_INET, kPrivateStream, 0));
    if (!probe || ::bind(probe.number(), generic, size) != 0 || ::getsockname(probe.number(), generic, &size) != 0)
        throw Error(fmt::format("No port of 127.0.0.1 can be used: {}.", systemReason(errno)));
    return ntohs(address.sin_port);
}

} // namespace tierscope
