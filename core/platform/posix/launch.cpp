// The only file that includes Boost.Process. It is compiled apart from the rest of its folder.
#include "platform/posix/launch.h"

#include "platform/posix/extras.h"

#define BOOST_PROCESS_USE_STD_FS
// Boost 1.86 moved these.
#if __has_include(<boost/process/v1/child.hpp>)
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/error.hpp>
#include <boost/process/v1/exe.hpp>
#include <boost/process/v1/extend.hpp>
#include <boost/process/v1/posix.hpp>
namespace process = boost::process::v1;
#else
#include <boost/process/child.hpp>
#include <boost/process/error.hpp>
#include <boost/process/exe.hpp>
#include <boost/process/extend.hpp>
#include <boost/process/posix.hpp>
namespace process = boost::process;
#endif

#include <algorithm>
#include <csignal>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tierscope {
namespace {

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
    Confinement(std::vector<std::string>& words, const std::filesystem::path& folder,
                std::vector<std::string>& variables, int group)
        : m_folder(folder)
        , m_group(group)
        , m_words(pointersTo(words))
        , m_variables(pointersTo(variables))
    {
    }

    template <typename Executor>
    void on_setup(Executor& executor)
    {
        // Boost's own arguments may not be empty.
        executor.cmd_line = m_words.data();
        executor.env = m_variables.data();
    }

    /// Between fork and exec, so only calls that are safe in a signal handler.
    template <typename Executor>
    void on_exec_setup(Executor& executor) const
    {
        // Another group keeps the terminal's Ctrl+C from it, and lets one signal reach what it starts.
        ::setpgid(0, m_group);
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
    static std::vector<char*> pointersTo(std::vector<std::string>& texts)
    {
        std::vector<char*> pointers(texts.size() + 1);
        std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
        return pointers;
    }

    /// Done in the child, where no thread can open another. Libraries, Boost among them, leave theirs unmarked.
    void closeTheRestOnExec() const
    {
        constexpr int first = STDERR_FILENO + 1;
        if (extras::closeOnExecFrom(first))
            return;
        for (int descriptor = first; descriptor < m_descriptorLimit; ++descriptor)
            ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    }

    const std::filesystem::path& m_folder;
    int m_group;
    std::vector<char*> m_words;
    std::vector<char*> m_variables;
    long m_descriptorLimit = std::min(::sysconf(_SC_OPEN_MAX), 1L << 20);
};

} // namespace

Launched launch(const std::vector<std::string>& words, const std::filesystem::path& folder,
                std::vector<std::string> variables, const Descriptor& data, const Descriptor& log, int group)
{
    keepExitStatuses();
    std::vector<std::string> arguments = words;
    Confinement confinement(arguments, folder, variables, group);
    std::error_code failure;
    process::child child(process::exe = words.front(), process::posix::fd.bind(STDIN_FILENO, data.number()),
                         process::posix::fd.bind(STDOUT_FILENO, data.number()),
                         process::posix::fd.bind(STDERR_FILENO, log.number()), confinement, failure);
    if (!child.valid())
        return {.failure = {failure ? failure.value() : errno, std::generic_category()}};
    // Boost's own waiting takes a status that it failed to get for exit code 0.
    child.detach();
    return {child.id()};
}

} // namespace tierscope
