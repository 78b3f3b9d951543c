#include "base/error.h"
#include "base/text.h"
#include "platform/native_process.h"
#include "platform/posix/last_error.h"
#include "platform/posix/launch.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <netinet/in.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tierscope {
namespace {

/// The exit code of a shell or a loader that lacks the program or one of its libraries.
constexpr int kCannotStart = 127;

/// Sockets and not pipes, because sending on one cannot raise SIGPIPE.
std::array<Descriptor, 2> connectedPair()
{
    std::array<int, 2> numbers{-1, -1};
    std::error_code failure = failureOf(::socketpair(AF_UNIX, SOCK_STREAM, 0, numbers.data()));
    std::array ends{Descriptor(numbers[0]), Descriptor(numbers[1])};
    for (size_t at = 0; at < ends.size() && !failure; ++at) {
        OpenedFile copy = duplicate(ends[at]);
        ends[at] = std::move(copy.descriptor);
        failure = copy.failure;
    }
    if (failure)
        throw Error(fmt::format("No program can be started: {}.", systemReason(failure)));
    return ends;
}

std::string describeStatus(int status)
{
    // macOS adds the number, as in "Terminated: 15".
    if (const std::string_view name = WIFSIGNALED(status) ? ::strsignal(WTERMSIG(status)) : ""; !name.empty())
        return WTERMSIG(status) == SIGKILL ? "was killed, perhaps for lack of memory"
                                           : fmt::format("crashed ({})", lowerCase(name.substr(0, name.find(':'))));
    if (WEXITSTATUS(status) == kCannotStart)
        return "could not be started";
    return status == 0 ? "gave no result" : fmt::format("failed with exit code {}", WEXITSTATUS(status));
}

void reap(int id)
{
    while (::waitpid(id, nullptr, 0) < 0 && errno == EINTR) { }
}

/// LLVM's OpenMP, which llama.cpp links, leaves this in /dev/shm when its process is killed.
void removeOpenMpRegistration(int id)
{
    ::shm_unlink(fmt::format("/__KMP_REGISTERED_LIB_{}_{}", id, ::getuid()).c_str());
}

} // namespace

/// A shell that leads the program's process group, and kills it once its input ends. Only this process holds the other
/// end, so that happens however this process dies.
class ProcessGroupGuard {
public:
    ProcessGroupGuard()
    {
        auto [lifeline, theirs] = connectedPair();
        m_lifeline = std::move(lifeline);
        m_shell = launch({"/bin/sh", "-c", "read line; kill -s KILL 0"}, "/", {}, theirs, theirs, 0);
    }
    ~ProcessGroupGuard()
    {
        if (m_shell.failure)
            return;
        ::kill(-m_shell.id, SIGKILL);
        reap(m_shell.id);
    }
    ProcessGroupGuard(const ProcessGroupGuard&) = delete;
    ProcessGroupGuard& operator=(const ProcessGroupGuard&) = delete;

    const Launched& shell() const { return m_shell; }

private:
    Descriptor m_lifeline;
    Launched m_shell;
};

struct NativeProcess::State {
    ProcessGroupGuard guard;
    int id = -1;
    std::array<Descriptor, 2> streams;
    std::optional<Ending> ending;

    Descriptor& operator[](Stream stream) { return streams[static_cast<size_t>(stream)]; }
};

NativeProcess::NativeProcess(const std::vector<std::string>& words, const std::filesystem::path& folder,
                             const std::vector<std::string>& variables)
    : m_state(std::make_unique<State>())
{
    auto [data, theirData] = connectedPair();
    auto [log, theirLog] = connectedPair();
    const Launched& shell = m_state->guard.shell();
    const Launched launched = shell.failure ? shell : launch(words, folder, variables, theirData, theirLog, shell.id);
    if (launched.failure) {
        m_state->ending = {false,
                           fmt::format("could not be started ({}{})", shell.failure ? "/bin/sh: " : "",
                                       systemReason(launched.failure))};
        return;
    }
    m_state->id = launched.id;
    m_state->streams = {std::move(data), std::move(log)};
}

NativeProcess::~NativeProcess()
{
    if (!m_state->ending) {
        ::kill(m_state->id, SIGKILL);
        reap(m_state->id);
    }
    removeOpenMpRegistration(m_state->id);
}

bool NativeProcess::isOpen(Stream stream) const
{
    return static_cast<bool>((*m_state)[stream]);
}

size_t NativeProcess::receive(Stream stream, std::span<std::byte> bytes)
{
    Descriptor& socket = (*m_state)[stream];
    const ssize_t count = socket ? ::recv(socket.number(), bytes.data(), bytes.size(), MSG_DONTWAIT) : 0;
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
        socket = {};
    return static_cast<size_t>(std::max<ssize_t>(count, 0));
}

size_t NativeProcess::send(std::string_view bytes)
{
    const int socket = (*m_state)[Stream::Output].number();
    return static_cast<size_t>(
        std::max<ssize_t>(::send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL), 0));
}

void NativeProcess::await(int milliseconds)
{
    const auto& [output, log] = m_state->streams;
    std::array<pollfd, 2> watched{{{output.number(), POLLIN, 0}, {log.number(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), output || log ? milliseconds : std::min(milliseconds, 1));
}

std::optional<NativeProcess::Ending> NativeProcess::ending()
{
    if (m_state->ending)
        return m_state->ending;
    int status = 0;
    const pid_t ended = ::waitpid(m_state->id, &status, WNOHANG);
    if (ended > 0)
        m_state->ending = {status == 0, describeStatus(status)};
    else if (ended < 0 && errno != EINTR)
        m_state->ending = {false, fmt::format("ended, and its exit code was lost ({})", systemReason(lastError()))};
    return m_state->ending;
}

int freeLoopbackPort()
{
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    const Descriptor probe(::socket(AF_INET, SOCK_STREAM, 0));
    if (!probe || ::bind(probe.number(), generic, size) != 0 || ::getsockname(probe.number(), generic, &size) != 0)
        throw Error(fmt::format("No port of 127.0.0.1 can be used: {}.", systemReason(lastError())));
    return ntohs(address.sin_port);
}

} // namespace tierscope
