#include "platform/child_process.h"

#include "base/error.h"
#include "base/stop_scope.h"
#include "base/text.h"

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
#include <utility>

#ifdef __linux__
#include <sys/prctl.h>
#else
extern char** environ;
#endif

namespace tierscope {
namespace {

constexpr size_t kMostKeptBytes = size_t{1} << 20;
constexpr int kCannotStart = 127;

/// Sockets and not pipes, because sending on one cannot raise SIGPIPE.
std::array<int, 2> connectedPair()
{
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0)
        throw Error(fmt::format("No program can be started: {}.", systemReason(errno)));
    for (const int end : ends)
        ::fcntl(end, F_SETFD, FD_CLOEXEC);
    return ends;
}

/// Between fork and exec, so only calls that are safe in a signal handler.
[[noreturn]] void becomeProgram(char* const* words, char* const* variables, const char* folder, int data, int log)
{
#ifdef __linux__
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
    // A group of its own keeps the terminal's Ctrl+C from it, and lets one signal reach what it starts.
    ::setpgid(0, 0);
    sigset_t none;
    sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    ::dup2(data, STDIN_FILENO);
    ::dup2(data, STDOUT_FILENO);
    ::dup2(log, STDERR_FILENO);
    if (*folder == 0 || ::chdir(folder) == 0)
        ::execve(words[0], words, variables);
    ::_exit(kCannotStart);
}

/// The first line that speaks of an error, since later ones are mostly its echoes, or else the last line.
std::string tellingLine(std::string_view log)
{
    std::string_view last;
    for (const std::string_view line : linesOf(log)) {
        const std::string lower = lowerCase(line);
        if (contains(lower, "error") || contains(lower, "assert") || contains(line, " E "))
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
    std::vector<char*> pointers;
    pointers.reserve(words.size() + 1);
    for (const std::string& word : words)
        pointers.push_back(const_cast<char*>(word.c_str()));
    pointers.push_back(nullptr);
    std::vector<char*> variables;
    for (char** variable = environ; *variable; ++variable) {
        if (std::ranges::none_of(
                withheld, [&](std::string_view start) { return std::string_view(*variable).starts_with(start); }))
            variables.push_back(*variable);
    }
    variables.push_back(nullptr);
    const auto data = connectedPair();
    const auto log = connectedPair();
    m_id = ::fork();
    if (m_id == 0)
        becomeProgram(pointers.data(), variables.data(), folder.c_str(), data[1], log[1]);
    const int failure = errno;
    ::close(data[1]);
    ::close(log[1]);
    if (m_id < 0) {
        ::close(data[0]);
        ::close(log[0]);
        failOn(words.front(), "the program cannot be started: " + systemReason(failure));
    }
    m_output.descriptor = data[0];
    m_log.descriptor = log[0];
}

ChildProcess::~ChildProcess()
{
    if (!m_status) {
        ::kill(-m_id, SIGKILL);
        ::kill(m_id, SIGKILL);
        while (::waitpid(m_id, nullptr, 0) < 0 && errno == EINTR) { }
    }
    for (const Stream* stream : {&m_output, &m_log}) {
        if (stream->descriptor >= 0)
            ::close(stream->descriptor);
    }
}

bool ChildProcess::Stream::drain()
{
    std::array<char, 65536> bytes;
    const ssize_t count = descriptor < 0 ? -1 : ::recv(descriptor, bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (count == 0 || (count < 0 && descriptor >= 0 && errno == ECONNRESET))
        ::close(std::exchange(descriptor, -1));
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
    if (m_status)
        return false;
    std::array<pollfd, 2> watched{{{m_output.descriptor, POLLIN, 0}, {m_log.descriptor, POLLIN, 0}}};
    ::poll(watched.data(), watched.size(),
           m_output.descriptor < 0 && m_log.descriptor < 0 ? std::min(milliseconds, 1) : milliseconds);
    if (int status = 0; ::waitpid(m_id, &status, WNOHANG) != 0)
        m_status = status;
    for (Stream* stream : {&m_output, &m_log}) {
        while (stream->drain() && m_status) { }
    }
    return !m_status;
}

bool ChildProcess::wait(const std::stop_token& stop)
{
    while (poll(stop)) { }
    return m_status == 0;
}

void ChildProcess::writeLine(std::string_view line, const std::stop_token& stop)
{
    const std::string whole = std::string(line) + '\n';
    for (size_t done = 0; done < whole.size() && m_output.descriptor >= 0;) {
        const ssize_t sent =
            ::send(m_output.descriptor, whole.data() + done, whole.size() - done, MSG_DONTWAIT | MSG_NOSIGNAL);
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

std::string ChildProcess::describeEnd() const
{
    const int status = m_status.value_or(0);
    std::string how = m_status ? "gave no result" : "stopped answering";
    if (WIFSIGNALED(status))
        how = WTERMSIG(status) == SIGKILL ? "was killed, perhaps for lack of memory"
                                          : fmt::format("crashed ({})", lowerCase(::strsignal(WTERMSIG(status))));
    else if (WEXITSTATUS(status) == kCannotStart)
        how = "could not be started";
    else if (status != 0)
        how = fmt::format("failed with exit code {}", WEXITSTATUS(status));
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
    const int probe = ::socket(AF_INET, SOCK_STREAM, 0);
    const bool isBound = ::bind(probe, generic, size) == 0 && ::getsockname(probe, generic, &size) == 0;
    const int failure = errno;
    ::close(probe);
    if (!isBound)
        throw Error(fmt::format("No port of 127.0.0.1 can be used: {}.", systemReason(failure)));
    return ntohs(address.sin_port);
}

} // namespace tierscope
