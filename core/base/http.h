#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

/// One request at a time, through libcurl. Nothing here follows a redirect or tries again.
namespace tierscope::http {

struct Request {
    std::string address;
    std::vector<std::string> headers;
    /// The longest wait for a connection, or for the next byte.
    long stallSeconds = 10;
    /// Takes the status, and says how much of the body is wanted.
    std::function<size_t(long)> limitFor = [](long /*status*/) { return SIZE_MAX; };
    /// With one it is a POST, and otherwise a GET.
    std::optional<std::string> body;
    bool mayUseProxy = true;
    /// A file of the certificates to trust, in place of libcurl's own.
    std::string certificates;
};

struct Response {
    long status = 0;
    /// By names in lower case.
    std::map<std::string, std::string, std::less<>> headers;
    std::string body;
    /// Where a redirect leads, as a whole address.
    std::string redirect;
    /// The body went on past the limit.
    bool isCut = false;
    /// Why no whole answer came, or empty.
    std::string failure;
    /// The failure is of a kind that waiting does not mend, such as a bad certificate.
    bool isHopeless = false;

    std::string header(std::string_view name) const;
};

/// A StopScope cancels it.
Response send(const Request& request);

/// "https://host:443", or empty if this is no web address.
std::string originOf(const std::string& address);
std::string percentEncoded(std::string_view step);
std::string percentDecoded(std::string_view text);
/// From now until a date as headers give it, or 0.
long secondsUntil(const std::string& date);

} // namespace tierscope::http
