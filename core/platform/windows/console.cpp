#include "platform/console.h"

#include "base/text.h"
#include "platform/windows/win32.h"

#include <boost/nowide/args.hpp>

#include <cstdio>
#include <fcntl.h>
#include <io.h>
#include <iostream>

namespace tierscope {
namespace {

std::optional<DWORD> consoleModeOf(DWORD stream)
{
    DWORD mode = 0;
    return ::GetConsoleMode(::GetStdHandle(stream), &mode) ? std::optional(mode) : std::nullopt;
}

/// The console outlasts this process, so it is left as it was found.
class ConsoleSettings {
public:
    ConsoleSettings()
    {
        ::SetConsoleOutputCP(CP_UTF8);
        if (m_mode)
            ::SetConsoleMode(::GetStdHandle(STD_ERROR_HANDLE), *m_mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    }
    ~ConsoleSettings()
    {
        std::fflush(stdout);
        ::SetConsoleOutputCP(m_codePage);
        if (m_mode)
            ::SetConsoleMode(::GetStdHandle(STD_ERROR_HANDLE), *m_mode);
    }
    ConsoleSettings(const ConsoleSettings&) = delete;
    ConsoleSettings& operator=(const ConsoleSettings&) = delete;

private:
    UINT m_codePage = ::GetConsoleOutputCP();
    std::optional<DWORD> m_mode = consoleModeOf(STD_ERROR_HANDLE);
};

/// Never destroyed, since Windows calls the handler on a thread of its own at any time.
std::stop_source& interrupts()
{
    static auto* const source = new std::stop_source;
    return *source;
}

BOOL WINAPI onInterrupt(DWORD event)
{
    // A second request does not wait for the clean-up.
    if (!interrupts().request_stop())
        return FALSE;
    // When the console closes, the process ends as soon as this returns, and otherwise has a few seconds.
    if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT)
        ::Sleep(INFINITE);
    return TRUE;
}

} // namespace

std::vector<std::string> startConsole(int count, char** words)
{
    static const ConsoleSettings settings;
    for (FILE* stream : {stdout, stderr}) {
        // Text mode would put a CR before each LF, and mangle UTF-8 on its way to a console.
        ::_setmode(::_fileno(stream), _O_BINARY);
        // Without a buffer, a letter's bytes reach the console one at a time, and each shows as a fault.
        std::setvbuf(stream, nullptr, _IOFBF, size_t{1} << 16);
    }
    std::cout << std::unitbuf;
    // A child that lacks a DLL then ends with a code, and does not wait on a dialog.
    ::SetErrorMode(SEM_FAILCRITICALERRORS);
    const boost::nowide::args inUtf8(count, words);
    return {words, words + count};
}

std::stop_token stopOnInterrupt()
{
    ::SetConsoleCtrlHandler(onInterrupt, TRUE);
    return interrupts().get_token();
}

bool errorStreamIsTerminal()
{
    return (consoleModeOf(STD_ERROR_HANDLE).value_or(0) & ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

bool inputIsTerminal()
{
    return consoleModeOf(STD_INPUT_HANDLE).has_value();
}

std::string asCommandLineWord(std::string_view text, std::string_view quote)
{
    std::string word = "\"";
    // Backslashes are doubled only before a quote.
    size_t backslashes = 0;
    for (const char letter : text) {
        word += letter == '"' ? std::string(backslashes, '\\').append(quote) : std::string(1, letter);
        backslashes = letter == '\\' ? backslashes + 1 : 0;
    }
    return word.append(backslashes, '\\') + '"';
}

// Double quotes hold a word together in both shells. PowerShell expands $ and ` within them, and takes curly quotes for
// straight ones, so those get its escape, which cmd leaves in the word but does not act on.
std::string shellQuoted(std::string_view text)
{
    if (isPlainWord(text, R"(_-+./:\)") && !text.starts_with('-'))
        return std::string(text);
    std::string word = asCommandLineWord(text, R"("")");
    for (const char* special : {"`", "$", "“", "”", "„"})
        word = replaced(word, special, std::string("`").append(special));
    return word;
}

std::string shellProgram(std::string_view path)
{
    const std::string word = shellQuoted(path);
    return word == path ? word : "& " + word;
}

} // namespace tierscope
