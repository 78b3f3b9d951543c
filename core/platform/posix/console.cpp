#include "platform/console.h"

#include "base/text.h"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <thread>
#include <unistd.h>

namespace tierscope {

std::vector<std::string> startConsole(int count, char** words)
{
    return {words, words + count};
}

std::stop_token stopOnInterrupt()
{
    sigset_t interrupts;
    sigemptyset(&interrupts);
    for (const int number : {SIGINT, SIGTERM, SIGHUP})
        sigaddset(&interrupts, number);
    pthread_sigmask(SIG_BLOCK, &interrupts, nullptr);
    // A file size limit then fails the write, as a full disk does.
    std::signal(SIGXFSZ, SIG_IGN);

    std::stop_source source;
    std::thread([source, interrupts]() mutable {
        int number = 0;
        sigwait(&interrupts, &number);
        source.request_stop();
        // A second request does not wait for the clean-up.
        sigwait(&interrupts, &number);
        std::_Exit(128 + number);
    }).detach();
    return source.get_token();
}

bool errorStreamIsTerminal()
{
    return ::isatty(STDERR_FILENO) != 0;
}

bool inputIsTerminal()
{
    return ::isatty(STDIN_FILENO) != 0;
}

std::string shellQuoted(std::string_view text)
{
    return isPlainWord(text, "_-+./:,@") ? std::string(text) : "'" + replaced(text, "'", "'\\''") + "'";
}

std::string shellProgram(std::string_view path)
{
    return shellQuoted(path);
}

} // namespace tierscope
