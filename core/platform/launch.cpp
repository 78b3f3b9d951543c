// The only file that includes Boost.Process. It is compiled apart from the rest of its folder.
#include "platform/launch.h"

#include "base/text.h"

#define BOOST_PROCESS_USE_STD_FS
#include <boost/process/args.hpp>
#include <boost/process/child.hpp>
#include <boost/process/error.hpp>
#include <boost/process/exe.hpp>
#include <boost/process/extend.hpp>
#include <boost/process/posix.hpp>

#include <algorithm>
#include <csignal>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/prctl.h>
#endif

namespace tierscope {
namespace {

namespace process = boost::process;

/// Whoever started us may have had SIGCHLD ignored, and the system would then throw every exit status away.
void keepExitStatuses()
{
    struct sigaction action{};
    if (::sigaction(SIGCHLD, nullptr, &action) == 0 && action.sa_handler == SIG_IGN)
        std::signal(SIGCHLD, SIG_DFL);
}

/// What a child needs beyond its words and streams. The on_ functions are called by Boost.
class Confinement : public process::extend::handler {
public:
    Confinement(const std::filesystem::path& folder, const std::vector<std::string_view>& withheld)
        : m_folder(folder)
    {
        for (char** variable = environ; *variable; ++variable) {
            if (std::ranges::none_of(
                    withheld, [&](std::string_view start) { return std::string_view(*variable).starts_with(start); }))
                m_variables.push_back(*variable);
        }
        m_variables.push_back(nullptr);
    }

    template <typename Executor>
    void on_setup(Executor& executor)
    {
        executor.env = m_variables.data();
    }

    /// Between fork and exec, so only calls that are safe in a signal handler.
    template <typename Executor>
    void on_exec_setup(Executor& executor) const
    {
#ifdef __linux__
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (::getppid() != m_parent)
            ::_exit(EXIT_FAILURE);
#endif
        // A group of its own keeps the terminal's Ctrl+C from it, and lets one signal reach what it starts.
        ::setpgid(0, 0);
        sigset_t none;
        sigemptyset(&none);
        ::sigprocmask(SIG_SETMASK, &none, nullptr);
        closeTheRestOnExec();
        // Boost's start_dir would go on in the wrong folder.
        if (!m_folder.empty() && ::chdir(m_folder.c_str()) != 0) {
            executor.set_error(std::error_code(errno, std::system_category()), "chdir failed");
            ::_exit(EXIT_FAILURE);
        }
    }

    /// Boost does not wait for a child that failed before exec, which would stay a zombie.
    template <typename Executor>
    void on_error(Executor& executor, const std::error_code& /*failure*/) const
    {
        while (executor.pid > 0 && ::waitpid(executor.pid, nullptr, 0) < 0 && errno == EINTR) { }
    }

private:
    /// Done in the child, where no thread can open another. Libraries, Boost among them, leave theirs unmarked.
    void closeTheRestOnExec() const
    {
        constexpr int first = STDERR_FILENO + 1;
#ifdef CLOSE_RANGE_CLOEXEC
        if (::close_range(first, ~0U, CLOSE_RANGE_CLOEXEC) == 0)
            return;
#endif
        for (int descriptor = first; descriptor < m_descriptorLimit; ++descriptor)
            ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    }

    const std::filesystem::path& m_folder;
    std::vector<char*> m_variables;
    pid_t m_parent = ::getpid();
    long m_descriptorLimit = std::min(::sysconf(_SC_OPEN_MAX), 1L << 20);
};

} // namespace

Launched launch(const std::vector<std::string>& words, const std::filesystem::path& folder,
                const std::vector<std::string_view>& withheld, const Descriptor& data, const Descriptor& log)
{
    keepExitStatuses();
    Confinement confinement(folder, withheld);
    std::error_code failure;
    process::child child(process::exe = words.front(), process::args = std::vector(words.begin() + 1, words.end()),
                         process::posix::fd.bind(STDIN_FILENO, data.number()),
                         process::posix::fd.bind(STDOUT_FILENO, data.number()),
                         process::posix::fd.bind(STDERR_FILENO, log.number()), confinement, failure);
    if (!child.valid())
        return {.failure = systemReason(failure ? failure.value() : errno)};
    // Boost's own waiting takes a status that it failed to get for exit code 0.
    child.detach();
    return {child.id()};
}

} // namespace tierscope
