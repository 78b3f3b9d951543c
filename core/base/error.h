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
    const char* what() const noexcept override { return "Cancelled."; }
};

/// Throws an Error that reads "<location>: <cause>."
[[noreturn]] void failOn(const std::filesystem::path& location, std::string_view cause);

} // namespace tierscope
