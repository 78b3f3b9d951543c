#include "base/error.h"
#include "base/text.h"
#include "platform/native_process.h"
#include "platform/windows/pipe.h"
#include "platform/windows/win32.h"

#include <boost/nowide/convert.hpp>
#include <fmt/format.h>
#include <winsock2.h>

#include <array>

namespace tierscope {
namespace {

using boost::nowide::widen;

/// PROC_THREAD_ATTRIBUTE_JOB_LIST, which mingw-w64 10 lacks. The child is in the job from its first moment.
constexpr DWORD_PTR kJobListAttribute = 0x2000D;

std::string describeExitCode(DWORD code)
{
    switch (code) {
    case 0: return "gave no result";
    case STATUS_DLL_NOT_FOUND: return "could not be started (a DLL that it needs is missing)";
    case STATUS_ACCESS_VIOLATION: return "crashed (access violation)";
    case STATUS_ILLEGAL_INSTRUCTION: return "crashed (illegal instruction)";
    default:
        // The top two bits mark the system's own errors.
        return code >> 30 == 3 ? fmt::format("crashed (0x{:08X})", code)
                               : fmt::format("failed with exit code {}", code);
    }
}

/// Windows kills everything in it when its last handle goes, and so however this process dies.
Descriptor newJob()
{
    Descriptor job = owning(::CreateJobObjectW(nullptr, nullptr));
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
    if (!job || !::SetInformationJobObject(handleOf(job), JobObjectExtendedLimitInformation, &limits, sizeof limits))
        throw Error(fmt::format("No program can be started: {}.", systemReason(lastError())));
    return job;
}

/// `streams` are its input, output and error stream, and it inherits no other handle.
OpenedFile launch(const std::vector<std::string>& words, const std::filesystem::path& folder,
                  const std::vector<std::string>& variables, std::array<HANDLE, 3> streams, HANDLE job)
{
    std::wstring line;
    for (const std::string& word : words)
        line += widen((line.empty() ? "" : " ") + asCommandLineWord(word, R"(\")"));
    std::wstring environment;
    for (const std::string& variable : variables)
        environment += widen(variable) + L'\0';
    environment += L'\0';

    SIZE_T size = 0;
    ::InitializeProcThreadAttributeList(nullptr, 2, 0, &size);
    std::vector<std::byte> attributes(size);
    STARTUPINFOEXW startup{{.cb = sizeof startup,
                            .dwFlags = STARTF_USESTDHANDLES,
                            .hStdInput = streams[0],
                            .hStdOutput = streams[1],
                            .hStdError = streams[2]},
                           reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes.data())};
    const auto add = [&](DWORD_PTR attribute, HANDLE* handles, size_t bytes) {
        return ::UpdateProcThreadAttribute(startup.lpAttributeList, 0, attribute, static_cast<void*>(handles), bytes,
                                           nullptr, nullptr);
    };
    const std::filesystem::path start = std::filesystem::absolute(folder.empty() ? "." : folder).make_preferred();
    PROCESS_INFORMATION started{};
    // With a hidden console of its own, Ctrl+C in ours does not reach it.
    const std::error_code failure =
        failureUnless(::InitializeProcThreadAttributeList(startup.lpAttributeList, 2, 0, &size)
                      && add(PROC_THREAD_ATTRIBUTE_HANDLE_LIST, streams.data(), sizeof streams)
                      && add(kJobListAttribute, &job, sizeof job)
                      && ::CreateProcessW(widen(words.front()).c_str(), line.data(), nullptr, nullptr, TRUE,
                                          EXTENDED_STARTUPINFO_PRESENT | CREATE_UNICODE_ENVIRONMENT | CREATE_NO_WINDOW,
                                          environment.data(), start.c_str(), &startup.StartupInfo, &started));
    ::DeleteProcThreadAttributeList(startup.lpAttributeList);
    const Descriptor thread = owning(started.hThread);
    return {owning(started.hProcess), failure};
}

} // namespace

struct NativeProcess::State {
    Descriptor job = newJob();
    Descriptor process;
    Pipe input{Pipe::Direction::ToChild};
    Pipe output{Pipe::Direction::FromChild};
    Pipe log{Pipe::Direction::FromChild};
    std::optional<Ending> ending;

    Pipe& operator[](Stream stream) { return stream == Stream::Output ? output : log; }
};

NativeProcess::NativeProcess(const std::vector<std::string>& words, const std::filesystem::path& folder,
                             const std::vector<std::string>& variables)
    : m_state(std::make_unique<State>())
{
    const std::array theirs{std::move(m_state->input.theirs()), std::move(m_state->output.theirs()),
                            std::move(m_state->log.theirs())};
    auto [process, failure] =
        launch(words, folder, variables, {handleOf(theirs[0]), handleOf(theirs[1]), handleOf(theirs[2])},
               handleOf(m_state->job));
    m_state->process = std::move(process);
    if (failure)
        m_state->ending = {false, fmt::format("could not be started ({})", systemReason(failure))};
}

NativeProcess::~NativeProcess()
{
    // Its files cannot be removed until it is gone.
    if (::TerminateJobObject(handleOf(m_state->job), 1) && m_state->process)
        ::WaitForSingleObject(handleOf(m_state->process), INFINITE);
}

bool NativeProcess::isOpen(Stream stream) const
{
    return (*m_state)[stream].isOpen();
}

size_t NativeProcess::receive(Stream stream, std::span<std::byte> bytes)
{
    return (*m_state)[stream].receive(bytes);
}

size_t NativeProcess::send(std::string_view bytes)
{
    return m_state->input.send(bytes);
}

void NativeProcess::await(int milliseconds)
{
    std::vector<HANDLE> watched;
    for (Pipe* pipe : {&m_state->output, &m_state->log}) {
        if (pipe->isOpen())
            watched.push_back(pipe->readiness());
    }
    if (watched.empty() && m_state->process)
        watched.push_back(handleOf(m_state->process));
    ::WaitForMultipleObjects(static_cast<DWORD>(watched.size()), watched.data(), FALSE, milliseconds);
}

std::optional<NativeProcess::Ending> NativeProcess::ending()
{
    HANDLE process = handleOf(m_state->process);
    if (DWORD code = 1; !m_state->ending && ::WaitForSingleObject(process, 0) == WAIT_OBJECT_0) {
        ::GetExitCodeProcess(process, &code);
        m_state->ending = {code == 0, describeExitCode(code)};
    }
    return m_state->ending;
}

int freeLoopbackPort()
{
    WSADATA version{};
    ::WSAStartup(MAKEWORD(2, 2), &version);
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    const SOCKET probe = ::socket(AF_INET, SOCK_STREAM, 0);
    const std::error_code failure = failureUnless(probe != INVALID_SOCKET && ::bind(probe, generic, size) == 0
                                                  && ::getsockname(probe, generic, &size) == 0);
    ::closesocket(probe);
    ::WSACleanup();
    if (failure)
        throw Error(fmt::format("No port of 127.0.0.1 can be used: {}.", systemReason(failure)));
    return ntohs(address.sin_port);
}

} // namespace tierscope
