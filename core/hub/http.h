#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

/// One GET at a time, through libcurl. Nothing here follows a redirect or tries again.
namespace tierscope::hub {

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

/// `limitFor` takes the status, and says how much of the body is wanted. A StopScope cancels it.
Response httpGet(const std::string& address, const std::vector<std::string>& headers,
                 const std::function<size_t(long)>& limitFor);

/// "https://host:443", or empty if this is no web address.
std::string originOf(const std::string& address);
std::string percentEncoded(std::string_view step);
std::string percentDecoded(std::string_view text);
/// From now until a date as headers give it, or 0.
long secondsUntil(const std::string& date);

} // namespace tierscope::hub
