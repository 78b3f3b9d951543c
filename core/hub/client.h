#pragma once

#include "base/error.h"
#include "base/http.h"

#include <optional>

namespace tierscope::hub {

/// The Hub gave no answer, or one that says nothing of the repository, so a copy on this machine may stand in.
class Unreachable : public ReadError {
public:
    using ReadError::ReadError;
};

struct Request {
    std::string address;
    /// What an error names.
    std::filesystem::path subject;
    /// The most that is taken of an answer.
    size_t mostBytes = 0;
    /// Where those bytes start, if they are part of a file.
    std::optional<uint64_t> offset;
    /// Where the address led last time. It is tried first, and may have expired.
    std::string shortcut;
};

struct Answer {
    http::Response response;
    /// Where it came from in the end.
    std::string address;
    /// The content hash that the Hub gave with its redirect, or empty.
    std::string linkedHash;
};

/// A server that ignores ranges is read from the start, this far at most.
inline constexpr size_t kMostBytesWithoutRanges = size_t{32} << 20;

/// Asks the Hub: follows redirects, tries again where that may help, and turns refusals into errors.
class Client {
public:
    Client();

    const std::string& endpoint() const { return m_endpoint; }
    /// The answer's status is 200 or 206.
    Answer get(Request request) const;

private:
    Answer follow(const Request& request) const;
    std::string describeRefusal(const Answer& answer) const;

    std::string m_endpoint;
    std::string m_origin;
    std::string m_token;
};

} // namespace tierscope::hub
