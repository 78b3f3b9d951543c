#include "platform/child_process.h"

#include "base/error.h"
#include "base/stop_scope.h"
#include "base/text.h"
#include "platform/system.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace tierscope {
namespace {

using Stream = NativeProcess::Stream;

constexpr size_t kMostKeptBytes = size_t{1} << 20;
/// Without it, ONNX Runtime reports to its makers from the moment that it is imported.
constexpr std::string_view kNoTelemetry = "ORT_DISABLE_TELEMETRY=1";

std::vector<std::string> variablesForChild(const std::vector<std::string_view>& withheld)
{
    std::vector<std::string> variables = environmentVariables();
    std::erase_if(variables, [&](const std::string& variable) {
        return variable.starts_with(kNoTelemetry.substr(0, kNoTelemetry.size() - 1))
            || std::ranges::any_of(withheld, [&](std::string_view start) { return variable.starts_with(start); });
    });
    variables.emplace_back(kNoTelemetry);
    return variables;
}

/// The first line that speaks of an error, since later ones are mostly its echoes, or else the last line.
std::string firstErrorLine(std::string_view log)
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
    , m_process(words, folder, variablesForChild(withheld))
{
}

bool ChildProcess::drain(Stream stream, std::string& text)
{
    std::array<char, 65536> bytes;
    const size_t count = m_process.receive(stream, std::as_writable_bytes(std::span(bytes)));
    text.append(bytes.data(), count);
    if (text.size() > 2 * kMostKeptBytes)
        text.erase(0, text.size() - kMostKeptBytes);
    return count > 0;
}

bool ChildProcess::poll(const std::stop_token& stop, int milliseconds)
{
    throwIfStopped(stop);
    if (m_ending)
        return false;
    m_process.await(milliseconds);
    m_ending = m_process.ending();
    while (drain(Stream::Output, m_output) && m_ending) { }
    while (drain(Stream::Log, m_log) && m_ending) { }
    return !m_ending;
}

bool ChildProcess::wait(const std::stop_token& stop)
{
    while (poll(stop)) { }
    return m_ending && m_ending->isSuccess;
}

void ChildProcess::writeLine(std::string_view line, const std::stop_token& stop)
{
    const std::string whole = std::string(line) + '\n';
    for (std::string_view rest = whole; !rest.empty() && m_process.isOpen(Stream::Output);) {
        const size_t sent = m_process.send(rest);
        rest.remove_prefix(sent);
        if (sent == 0 && !poll(stop))
            return;
    }
}

std::optional<std::string> ChildProcess::readLine(const std::stop_token& stop)
{
    while (!contains(m_output, "\n") && poll(stop)) { }
    const size_t end = m_output.find('\n');
    if (end == std::string::npos)
        return std::nullopt;
    std::string line = m_output.substr(0, end > 0 && m_output[end - 1] == '\r' ? end - 1 : end);
    m_output.erase(0, end + 1);
    return line;
}

bool ChildProcess::read(std::span<std::byte> bytes, const std::stop_token& stop)
{
    while (!bytes.empty() && m_process.isOpen(Stream::Output)) {
        throwIfStopped(stop);
        const size_t count = m_process.receive(Stream::Output, bytes);
        bytes = bytes.subspan(count);
        if (count == 0) {
            m_process.await(40);
            drain(Stream::Log, m_log);
        }
    }
    return bytes.empty();
}

std::string ChildProcess::describeEnd() const
{
    std::string line = firstErrorLine(m_log).substr(0, 400);
    line.erase(line.find_last_not_of('.') + 1);
    return fmt::format("{} {}{}{}", m_name, m_ending ? m_ending->how : "stopped answering", line.empty() ? "" : ": ",
                       printable(line));
}

void runInstallStep(const std::vector<std::string>& words, const std::filesystem::path& folder,
                    std::string_view failure, const std::stop_token& stop)
{
    // In the root folder, so that nothing is taken from where the user stands.
    if (ChildProcess process(words, "/"); !process.wait(stop))
        failOn(folder, fmt::format("{} ({})", failure, process.describeEnd()));
}

} // namespace tierscope
