#pragma once

#include <stop_token>
#include <string>
#include <vector>

namespace tierscope {

/// Has the standard streams carry UTF-8 unchanged, and returns main()'s words in UTF-8 too.
std::vector<std::string> startConsole(int count, char** words);

/// Turns Ctrl+C and termination requests into a cancellation. Call it before any other thread starts.
std::stop_token stopOnInterrupt();

/// One that understands escape sequences.
bool errorStreamIsTerminal();
bool inputIsTerminal();

/// As one word of a line for this system's shell: sh, or on Windows PowerShell and cmd.
std::string shellQuoted(std::string_view text);
/// The same for a line's first word. Quoted, it suits PowerShell and not cmd.
std::string shellProgram(std::string_view path);

} // namespace tierscope
