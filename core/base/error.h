#pragma once

#include <filesystem>
#include <stdexcept>

namespace tierscope {

/// A bad file or an impossible request. The message is one sentence for the user, naming the file and the cause.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A request that is wrong whatever the model, such as an unknown tier name.
class UsageError : public Error {
public:
    using Error::Error;
};

class Cancelled : public std::exception {
public:
    /// With a sentence on what was kept, if anything was.
    explicit Cancelled(const std::string& kept = {})
        : m_message(kept.empty() ? "Cancelled." : "Cancelled. " + kept)
    {
    }

    const char* what() const noexcept override { return m_message.what(); }

private:
    /// Copying it cannot throw.
    std::runtime_error m_message;
};

/// "<location>: <cause>."
std::string faultOf(const std::filesystem::path& location, std::string_view cause);
/// Throws that as an Error.
[[noreturn]] void failOn(const std::filesystem::path& location, std::string_view cause);

} // namespace tierscope
