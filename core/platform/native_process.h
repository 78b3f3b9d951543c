#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tierscope {

/// The system's side of a ChildProcess. Only await() waits.
class NativeProcess {
public:
    enum class Stream : uint8_t { Output, Log };

    struct Ending {
        bool isSuccess = false;
        /// Such as "failed with exit code 3".
        std::string how;
    };

    /// `variables` is its whole environment, each as "NAME=value". If it cannot be started, it has ended.
    NativeProcess(const std::vector<std::string>& words, const std::filesystem::path& folder,
                  const std::vector<std::string>& variables);
    ~NativeProcess();
    NativeProcess(const NativeProcess&) = delete;
    NativeProcess& operator=(const NativeProcess&) = delete;

    /// False once receive() has met the stream's end.
    bool isOpen(Stream stream) const;
    /// These return how many bytes they moved, which may be none.
    size_t receive(Stream stream, std::span<std::byte> bytes);
    size_t send(std::string_view bytes);
    /// Returns early if there is something to receive.
    void await(int milliseconds);
    std::optional<Ending> ending();

private:
    struct State;

    std::unique_ptr<State> m_state;
};

/// A TCP port of 127.0.0.1 that was free a moment ago.
int freeLoopbackPort();

} // namespace tierscope
