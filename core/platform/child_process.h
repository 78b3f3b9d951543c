#pragma once

#include "platform/native_process.h"

#include <filesystem>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace tierscope {

/// Another program, started without a shell. It is killed when this object goes, with all that it started, and when
/// this process ends in any way. Every wait throws Cancelled once its token is stopped.
/// Boost.Process only starts it: its children outlive a killed parent, and its pipes cannot be cancelled without Asio.
class ChildProcess {
public:
    /// The first word is the program's absolute path. An empty folder is this process's own.
    /// It gets this process's environment, but for the variables that start with one of `withheld`, and with ONNX
    /// Runtime's telemetry off.
    /// A program that cannot be started has ended at once, and describeEnd() says why.
    explicit ChildProcess(const std::vector<std::string>& words, const std::filesystem::path& folder = {},
                          const std::vector<std::string_view>& withheld = {});

    /// Collects output, waiting a moment for some. Returns false once the program has ended.
    bool poll(const std::stop_token& stop, int milliseconds = 40);
    /// Returns whether it exited with 0.
    bool wait(const std::stop_token& stop);
    /// Sends a line to its standard input. A line that it does not take shows as the end of its output.
    void writeLine(std::string_view line, const std::stop_token& stop);
    /// The next line of its standard output, or nothing once it has ended.
    std::optional<std::string> readLine(const std::stop_token& stop);

    /// Fills `bytes` from its standard output, which must be read in no other way. Returns false if that ends first.
    bool read(std::span<std::byte> bytes, const std::stop_token& stop);

    const std::string& output() const { return m_output; }
    /// The end of its standard error.
    const std::string& log() const { return m_log; }
    /// "llama-server crashed (segmentation fault): ...", with the most telling line of its log.
    std::string describeEnd() const;

private:
    bool drain(NativeProcess::Stream stream, std::string& text);

    std::string m_name;
    NativeProcess m_process;
    std::string m_output;
    std::string m_log;
    std::optional<NativeProcess::Ending> m_ending;
};

/// Runs one step of an install into `folder`. If it fails, the Error has `failure` and the program's own cause.
void runInstallStep(const std::vector<std::string>& words, const std::filesystem::path& folder,
                    std::string_view failure, const std::stop_token& stop);

} // namespace tierscope
